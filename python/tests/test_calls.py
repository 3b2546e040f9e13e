"""Arguments, results and errors."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import gpu_agent
from support import KERNELS, shown_by


class Arguments(unittest.TestCase):
    def test_any_name_of_a_file_is_a_path(self):
        self.addCleanup(os.chdir, os.getcwd())
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for name in ["--help", Path("-o.so"), "a b,c.so", os.fsdecode(b"\xff.so")]:
                with self.subTest(ascii(name)):
                    shutil.copy(KERNELS, name)
                    self.assertEqual(gpu_agent.check(name, gpu="gfx90a").verdict, "loads")

    def test_a_list_is_several_machines(self):
        result = gpu_agent.check(KERNELS, gpu=["mi300x", "gfx1030"])
        verdicts = {host["name"]: host["verdict"] for host in result.data["hosts"]}
        self.assertEqual(verdicts, {"mi300x": "loads", "gfx1030": "fails"})
        self.assertEqual(result.verdict, "fails")

    def test_the_runtime_is_passed_on(self):
        self.assertIn("Runtime: ROCm 6.4", gpu_agent.check(KERNELS, gpu="gfx90a", runtime="6.4").report)

    def test_a_wrong_call_says_what_is_wrong(self):
        for artifacts, arguments, error, message in [
            (["missing.so"], {}, gpu_agent.UsageError, "missing.so: no such file"),
            ([""], {}, gpu_agent.UsageError, "empty"),
            ([KERNELS], {"gpu": "voodoo2"}, gpu_agent.UsageError, "voodoo2"),
            ([KERNELS], {"gpu": ""}, gpu_agent.UsageError, "^gpu is empty"),
            ([KERNELS], {"runtime": " "}, gpu_agent.UsageError, "^runtime is empty"),
            ([KERNELS], {"optional": ["-x"]}, gpu_agent.UsageError, "^optional cannot start with a dash"),
            ([KERNELS], {"gpu": []}, gpu_agent.UsageError, "empty"),
            ([KERNELS], {"runtime": "soon"}, gpu_agent.UsageError, "the given runtime: .soon"),
            ([KERNELS], {"runtime": 7.10}, TypeError, "runtime must be a string"),
            ([KERNELS], {"gpu": 0}, TypeError, "gpu must be a string"),
            ([[KERNELS]], {}, TypeError, "not list"),
        ]:
            with self.subTest(artifacts=artifacts, **arguments), self.assertRaisesRegex(error, message):
                gpu_agent.check(*artifacts, **arguments)


NAME_RELEASE = "name the release to judge with"


class Results(unittest.TestCase):
    def test_the_report_is_the_commands_without_its_flags(self):
        command = [Path(sys.executable).with_name("gpu-agent"), "check", "--gpu=gfx1030", KERNELS]
        printed = subprocess.run(command, capture_output=True, text=True).stdout
        with self.assertRaises(gpu_agent.VerdictError) as raised:
            gpu_agent.check(KERNELS, gpu="gfx1030").require()
        hint = "For more, add --verbose, or run: gpu-agent explain no-code-for-target"
        self.assertEqual(f"{raised.exception}\n{hint}\n", printed.replace("name one with --runtime", NAME_RELEASE))

    def test_the_error_can_leave_a_worker(self):
        error = gpu_agent.VerdictError(gpu_agent.check(KERNELS, gpu="gfx1030"))
        copy = pickle.loads(pickle.dumps(error))
        self.assertEqual((copy.result.verdict, str(copy)), ("fails", str(error)))

    def test_what_each_verdict_does(self):
        for verdict, allow, want in [
            ("loads", (), (True, "returns")),
            ("at-risk", (), (True, "warns")),
            ("fails", ["unknown"], (False, "raises")),
            ("unknown", (), (False, "raises")),
            ("unknown", "unknown", (False, "warns")),
            ("no-gpu", "no-gpu-code", (False, "raises")),
            ("no-gpu-code", (), (False, "raises")),
            ("of-a-later-release", (), (False, "raises")),
        ]:
            with self.subTest(verdict=verdict, allow=allow):
                result = gpu_agent.Result({"verdict": verdict, "later_member": {}}, "the report")
                self.assertEqual((bool(result), outcome_of_require(result, allow)), want)

    def test_a_failure_is_false_where_exit_statuses_are_lost(self):
        shown = shown_by("""
            import signal
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            load_kernels()
            print(json.dumps(bool(gpu_agent.check(gpu="gfx1030"))))
        """)
        self.assertEqual(shown, [False])

    def test_a_list_that_may_be_incomplete_is_an_error(self):
        answer = '{"gpus": [], "errors": [{"path": "this machine", "message": "this is WSL2"}]}'
        listed = subprocess.CompletedProcess([], 3, answer, "name yours with --gpu")
        with mock.patch("subprocess.run", return_value=listed), self.assertRaisesRegex(gpu_agent.Error, "WSL2$"):
            gpu_agent.gpus()

    def test_a_command_that_is_killed_gives_no_verdict(self):
        killed = subprocess.CompletedProcess([], returncode=-9, stdout='{"verdict":"loads"', stderr="")
        with mock.patch("subprocess.run", return_value=killed), self.assertRaisesRegex(gpu_agent.Error, "status -9"):
            gpu_agent.check()


def outcome_of_require(result, allow):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result.require(allow=allow)
        except gpu_agent.VerdictError:
            return "raises"
    return "warns" if caught else "returns"
