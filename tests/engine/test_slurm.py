"""--executor slurm, on a real Slurm that listens on loopback alone."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpbench import InputError, run
from vpbench.engine.slurm.pool import bundled
from vpbench.engine.slurm.site import Site
from vpbench.engine.store import Store
from vpbench.engine.task import Resources
from vpbench.pipeline.resolve.site_file import read_site

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
MaxArraySize=2
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES State=UP
"""
# It notes its job, and waits for as long as a file named "hold" is there.
GATED = """\
import os, pathlib, time

def gated(audio, rng):
    here = pathlib.Path(__file__).parent
    with (here / "calls").open("a") as calls:
        print(os.environ.get("SLURM_JOB_ID"), file=calls)
    while (here / "hold").exists():
        time.sleep(0.05)
    return audio + rng.normal(0, 0.05, len(audio))
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def until(condition, seconds=90):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.1)
    return found


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if not (shutil.which("slurmctld") and shutil.which("slurmd") and os.geteuid() == 0):
        pytest.skip("needs root, and Debian's slurmctld, slurmd and slurm-client")
    folder = tmp_path_factory.mktemp("slurm")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [each.getsockname()[1] for each in (a, b)]
    host = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, ports=ports, folder=folder))
    (folder / "site.yaml").touch()
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("VPBENCH_SITE", str(folder / "site.yaml"))
        commands = ["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]
        daemons = [subprocess.Popen(command, stdout=log, stderr=log) for command in commands]
        try:
            until(lambda: ask("sinfo", "-h", "-o", "%t") == ["idle"])
            yield
        finally:
            ask("scancel", "--partition=main")
            try:
                until(lambda: not ask("squeue", "-h"), 40)
            finally:
                for daemon in daemons:
                    daemon.kill()
                    daemon.wait()


def test_results_are_the_local_ones_through_cancelled_jobs_and_drivers_that_end(slurm, project):
    project.write("gated.py", GATED)
    project.extend(anonymizers={"gated": "gated.py:gated"}, utility={"snr": "quick.py:snr"})
    expected = (project.run(cache=project.folder / "local").folder / "results.csv").read_text()
    calls, hold = project.write("calls", ""), project.write("hold", "")
    project.write("my site.yaml", "cpu: {partition: main, time: 1:00:00, comment: it's mine}")
    command = ["run", "protocol.yaml", "--executor", "slurm", "--site", "my site.yaml"]
    command += ["--out", "far", "--cache", "a cache"]

    def jobs_that_called(count):
        return until(lambda: len(jobs := calls.read_text().split()) >= count and jobs)

    def tasks_of_each_array():
        files = (project.folder / "a cache").glob("slurm/*/tasks.json")
        return {file.parent.name: set().union(*json.loads(file.read_text())) for file in files}

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & would have it ignored
    driver = project.start(*command)
    (first,) = jobs_that_called(1)
    assert "TimeLimit=01:00:00" in ask("scontrol", "show", "job", first)
    ask("scancel", first)
    jobs_that_called(2)
    driver.send_signal(signal.SIGINT)
    driver.communicate(timeout=30)
    until(lambda: not ask("squeue", "-h"), 20)

    driver = project.start(*command)
    survivor = jobs_that_called(3)[-1]
    driver.kill()
    driver.communicate()
    earlier = tasks_of_each_array()
    (surviving_array,) = set(ask("squeue", "-h", "-j", survivor, "-o", "%j"))
    driver = project.start(*command)
    assert "tasks to do" in driver.stderr.readline()
    time.sleep(3)
    assert survivor in ask("squeue", "-h", "-r", "-o", "%A")
    assert "a run is using" in project.cli("cache", "prune", "--cache", "a cache").stderr
    hold.unlink()
    assert driver.wait(120) == 0, driver.stderr.read()
    # Other jobs may run beside the survivor: what it finished before the gate makes tasks ready.
    for array, tasks in tasks_of_each_array().items():
        if array not in earlier:
            assert not tasks & earlier[surviving_array], "it was submitted again"
    assert len(set(calls.read_text().split())) == 3
    assert (project.folder / "far" / "results.csv").read_text() == expected


@pytest.fixture(scope="module")
def local_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert not run("demo", out=folder / "out", cache=folder / "cache", quiet=True).failures
    return (folder / "out" / "results.csv").read_text()


@pytest.mark.long
@pytest.mark.parametrize("cancelled", [0, 1])
def test_the_demo_gives_the_local_results(slurm, project, local_demo, cancelled):
    def at_work():
        """A job that is well into a long task, and so will not end by itself first."""
        rows = ask("squeue", "-h", "-r", "-t", "running", "-o", "%i,%M")
        return [row.split(",")[0] for row in rows if row.endswith((",0:08", ",0:09"))]

    driver = project.start("run", "demo", "--out", "out", "--executor", "slurm")
    if cancelled:
        until(lambda: list(project.cache.glob("tasks/*/*/0.flac")), 900)
        ask("scancel", until(at_work, 300)[0])
    errors = driver.communicate(timeout=1800)[1]
    assert driver.returncode == 0, errors
    assert (project.out / "results.csv").read_text() == local_demo
    # An array that this small cluster refused has a folder too, but no script named for a job.
    arrays = {script.parent for script in project.cache.glob("slurm/*/*_submission.sh")}
    sent = sum(len(json.loads((folder / "tasks.json").read_text())) for folder in arrays)
    reported = list(project.cache.glob("slurm/*/[0-9]*.json"))
    assert sent and sent - len(reported) == cancelled, "jobs lost"


def test_a_failure_is_its_systems_alone_and_a_job_that_never_ends_well_is_given_up(slurm, project):
    project.write("bad.py", "def f(audio):\n    raise KeyError('boom')")
    project.extend(anonymizers={"bad": "bad.py:f", "good": "quick.py:halve"})
    project.run(only="good")
    site = project.write("site.yaml", "{job_minutes: 0.0001, retries: 1}")
    (failure,) = project.run(executor="slurm", site=site).failures["bad"][:1]
    assert "KeyError: 'boom'" in failure
    assert list(project.cache.glob("slurm/*/*_1_*")), "the shards were no array"
    project.write("site.yaml", "{setup: [exit 1], retries: 1}")
    failures = project.run(executor="slurm", site=site).failures
    assert list(failures) == ["bad"] and "lost 2 times" in failures["bad"][0]
    project.write("site.yaml", "cpu: {partition: none}")
    with pytest.raises(InputError, match=r"(?s)Slurm refused.*partition"):
        project.run(executor="slurm", site=site)


def test_a_refusal_and_files_that_show_late_cost_no_job(slurm, project, monkeypatch):
    """The cluster takes arrays of two, and at first no job at all. The cache is 3 s behind."""
    project.extend(anonymizers={"good": "quick.py:halve"})
    project.run()
    project.extend(anonymizers={"good": "quick.py:hiss"})
    count, real = project.write("count", ""), shutil.which("sbatch")
    script = f"""\
        #!/bin/sh
        echo >> {count}
        [ $(wc -l < {count}) -gt 4 ] && exec {real} "$@"
        echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1
        """
    project.write("bin/sbatch", dedent(script)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder / 'bin'}:{os.environ['PATH']}")
    has, start = Store.has, time.time()

    def has_after_a_while(store, key):
        return has(store, key) and not start < store.folder(key).stat().st_mtime > time.time() - 3

    monkeypatch.setattr(Store, "has", has_after_a_while)
    site = project.write("site.yaml", "{job_minutes: 0.0001, retries: 0}")
    assert not project.run(executor="slurm", site=site).failures
    assert len(count.read_text()) > 4
    assert "--jobs 5000: there may be up to 1,000" in project.problems(jobs=5000)


@pytest.mark.parametrize(
    ("gres", "expected"),
    [
        ("gpu:p100:1,lscratch:100", "gpu:p100:2,lscratch:100"),
        ("lscratch:100,gpu", "lscratch:100,gpu:2"),
        ("lscratch:100", "lscratch:100,gpu:2"),
        ("gpu:4", "gpu:2"),
    ],
)
def test_only_the_number_of_gpus_is_set_and_each_gets_cores_to_feed_it(gres, expected):
    options = Site(gpu={"gres": gres}).options(Resources(gpu=True, ranks=2))
    assert options == {"gres": expected, "cpus-per-task": 8}


def test_only_tasks_that_need_a_gpu_ask_for_one(project):
    text = "cpu: {--mem: 4G}\ngpu: {gres: 'gpu:a100:1', cpus_per_task: 8}\ntraining_cores: 6"
    site = read_site(project.write("site.yaml", text))
    assert site.options(Resources()) == {"mem": "4G", "cpus-per-task": 1}
    assert site.options(Resources(parallel=True)) == {"mem": "4G", "cpus-per-task": 6}
    assert site.options(Resources(gpu=True, ranks=2)) == {"gres": "gpu:a100:2", "cpus-per-task": 16}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs: 2\nretrys: 1", "site.yaml:2: unknown key 'retrys'. Did you mean 'retries'?"),
        ("cpu: {array: 1-2}", "vpbench sets array itself"),
        ('cpu: {comment: "a\\nrm x"}', "one line of text"),
        ("cpu: {p: short}", "a long option"),
        ("version: 2", "needs a newer vpbench"),
        ("[1]", "should be a mapping"),
    ],
)
def test_a_bad_site_file(project, text, message):
    with pytest.raises(InputError) as caught:
        read_site(project.write("site.yaml", text))
    assert message in str(caught.value)


@given(st.lists(st.floats(0.01, 900), min_size=1, max_size=200), st.integers(1, 50))
def test_jobs_keep_every_task_in_order_and_only_a_lone_task_passes_the_limit(guesses, jobs):
    tasks = [type("Task", (), {"resources": Resources(seconds=seconds)}) for seconds in guesses]
    bundles = bundled(tasks, jobs, 600)
    assert [task for bundle in bundles for task in bundle] == tasks
    assert all(len(b) == 1 or sum(task.resources.seconds for task in b) < 600.01 for b in bundles)
