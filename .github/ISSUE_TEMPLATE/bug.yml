name: Bug
description: A wrong verdict, a GPU that is missing or wrongly described, a crash, or any other fault
labels: [bug]
body:
  - type: markdown
    attributes:
      value: Issues are public. Report a vulnerability as SECURITY.md says, and not here.
  - type: input
    id: version
    attributes:
      label: Version
      description: What `gpu-agent --version` prints, and the commit if you built it yourself.
    validations:
      required: true
  - type: textarea
    id: output
    attributes:
      label: The command and its output
      description: >-
        All of it. For `check`, add `--verbose`. The output names your files, so read it before you paste it.
      render: console
    validations:
      required: true
  - type: textarea
    id: expected
    attributes:
      label: What you expected
      description: >-
        For a wrong verdict, say what happens when the software runs, with the runtime's own message,
        and where we can get that software.
    validations:
      required: true
  - type: textarea
    id: snapshot
    attributes:
      label: Snapshot
      description: >-
        Run `gpu-agent snapshot > snapshot.txt` where the fault shows, and drop that file here.
        It lets us replay your machine. Leave it out only if your command names its machine with `--gpu`.


        A snapshot is plain text, which you can read first. It holds the sysfs files that describe your GPUs and
        their driver, with their PCI addresses and sensor readings, and the versions of gpu-agent and the kernel.
        It holds no serial number, host name, process or software, and UUIDs are replaced by small numbers.
  - type: checkboxes
    id: fixture
    attributes:
      label: Use in the tests
      options:
        - label: The snapshot may be added to this repository's tests, under its licence.
