"""check() with no artifact."""

import shutil
import tempfile
import unittest
from pathlib import Path

from support import HIP, KERNELS, SPECIMENS, shown_by

LOADS = ["loads"]
NOTHING = ["no-gpu-code"]
LACKS_CODE = ["fails", "no-code-for-target"]


class LoadedLibraries(unittest.TestCase):
    def test_a_library_counts_once_it_is_loaded(self):
        shown = shown_by("""
            show(gpu="gfx90a")
            load_kernels()
            show(gpu="gfx90a")
            show(gpu="gfx1030")
        """)
        self.assertEqual(shown, [NOTHING, LOADS, LACKS_CODE])

    def test_an_override_counts_as_it_is_now(self):
        shown = shown_by(
            """
            load_kernels()
            show(gpu="gfx1100")
            del os.environ["HSA_OVERRIDE_GFX_VERSION"]
            show(gpu="gfx1100")
            show(gpu="gfx1102")
            os.environ["HSA_OVERRIDE_GFX_VERSION"] = "11.0.0"
            show(gpu="gfx1101")
            """,
            HSA_OVERRIDE_GFX_VERSION="10.3.0",
        )
        self.assertEqual([verdict for verdict, *_ in shown], ["fails", "loads", "fails", "loads"])

    def test_a_thread_and_a_forked_worker_judge_their_own_process(self):
        shown = shown_by("""
            import threading
            if os.fork() == 0:
                load_kernels()
                thread = threading.Thread(target=lambda: show(gpu="gfx90a"))
                thread.start()
                thread.join()
                sys.exit()
            os.wait()
            show(gpu="gfx90a")
        """)
        self.assertEqual(shown, [LOADS, NOTHING])

    def test_the_runtime_needs_what_it_opens_later(self):
        with tempfile.TemporaryDirectory() as without_comgr:
            shown = shown_by(f"load_kernels({shutil.copy(HIP, without_comgr)!r}); show(gpu='gfx90a')")
        self.assertEqual(shown, [["fails", "missing-library"]])


class ImportablePackages(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_a_package_counts_before_it_is_imported(self):
        shown = shown_by(
            "show(gpu='gfx1030'); show(gpu='gfx90a')", PYTHONPATH=str(SPECIMENS / "for-gfx1030/site-packages")
        )
        self.assertEqual(shown, [LOADS, LACKS_CODE])

    def test_it_still_counts_beside_what_is_loaded_unless_it_is_optional(self):
        shown = shown_by(
            "load_kernels(); show(gpu='gfx90a'); show(gpu='gfx90a', optional='ops')",
            PYTHONPATH=str(SPECIMENS / "for-gfx1030/site-packages"),
        )
        self.assertEqual([verdict for verdict, *_ in shown], ["fails", "loads"])

    def test_the_report_says_how_to_leave_a_package_out(self):
        packages = self.folder / "site-packages"
        for name in ["my_ops", "other_ops"]:
            shutil.copytree(SPECIMENS / "for-gfx1030/site-packages/ops", packages / name)
        shown = shown_by(
            """
            for optional in [(), "my-ops"]:  # as pip writes it
                report = gpu_agent.check(gpu="gfx90a", optional=optional).report
                print(json.dumps("does not use as optional" in " ".join(report.split())))
            """,
            PYTHONPATH=str(packages),
        )
        self.assertEqual(shown, [True, False])

    def test_only_the_first_package_of_a_name_counts(self):
        shown = shown_by(f"""
            sys.path.append({str(SPECIMENS / "for-gfx1030/site-packages")!r})
            sys.path.append({str(SPECIMENS / "needs-hip/site-packages")!r})
            show(gpu="gfx1030")
        """)
        self.assertEqual(shown, [LOADS])

    def test_of_the_scripts_folder_only_packages_and_modules_count(self):
        for name, want in {
            "data/libold.so": NOTHING,
            "libold.so": NOTHING,
            "package/lib/libkernels.so": LACKS_CODE,
            "ops.abi3.so": LACKS_CODE,
        }.items():
            with self.subTest(name):
                project = Path(tempfile.mkdtemp(dir=self.folder))
                (project / "package/lib").mkdir(parents=True)
                (project / "package/__init__.py").touch()
                (project / "data").mkdir()
                shutil.copy(KERNELS, project / name)
                self.assertEqual(shown_by("show(gpu='gfx1030')", cwd=project), [want])

    def test_odd_entries_of_the_import_path_change_nothing(self):
        shown = shown_by("""
            sys.path += ["/missing", "-dash", " ", "/dev/null", "/", None, b"/bytes"]
            load_kernels()
            show(gpu="gfx90a")
        """)
        self.assertEqual(shown, [LOADS])


class LinkerVariables(unittest.TestCase):
    """The package needs a HIP that is in none of ld.so's own folders."""

    packages = str(SPECIMENS / "needs-hip/site-packages")

    def test_setting_the_search_path_now_is_too_late(self):
        shown = shown_by(
            f"os.environ['LD_LIBRARY_PATH'] = {str(HIP.parent)!r}; show(gpu='gfx90a')", PYTHONPATH=self.packages
        )
        self.assertEqual(shown, [["fails", "missing-library", "variable-ignored"]])

    def test_unsetting_it_now_does_no_harm(self):
        shown = shown_by(
            "del os.environ['LD_LIBRARY_PATH']; show(gpu='gfx90a')",
            PYTHONPATH=self.packages,
            LD_LIBRARY_PATH=str(HIP.parent),
        )
        self.assertEqual(shown, [["loads", "variable-ignored"]])

    def test_it_survives_a_new_process_title(self):
        # Like setproctitle, this moves a variable away and writes zeros where proc_pid_stat(5) says that all were.
        shown = shown_by(
            """
            ctypes.CDLL(None).clearenv()
            for name, value in os.environ.items():
                os.putenv(name, value)
            start, end = map(int, open("/proc/self/stat").read().split()[49:51])
            ctypes.memset(start, 0, end - start)
            show(gpu="gfx90a")
            """,
            PYTHONPATH=self.packages,
            LD_LIBRARY_PATH=str(HIP.parent),
        )
        self.assertEqual(shown, [LOADS])

    def test_a_loaded_library_is_given_to_what_asks_for_it(self):
        shown = shown_by(f"show(gpu='gfx90a'); ctypes.CDLL({str(HIP)!r}); show(gpu='gfx90a')", PYTHONPATH=self.packages)
        self.assertEqual(shown, [["fails", "missing-library"], LOADS])
