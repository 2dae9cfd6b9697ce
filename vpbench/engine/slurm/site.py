"""A cluster's settings, which stay out of the protocol so that it runs anywhere."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from vpbench.engine.pool import training_threads
from vpbench.engine.task import Resources

MOST_JOBS = 1000
CORES_FOR_A_GPU = 4  # to read and prepare its audio, unless the site file says otherwise
Options = dict[str, str | int | bool]
#: The options of sbatch that vpbench sets itself, or that would break its jobs.
RESERVED = (
    "array",
    "chdir",
    "clusters",
    "error",
    "gpus",
    "gpus-per-node",
    "gpus-per-task",
    "job-name",
    "nodes",
    "ntasks",
    "ntasks-per-node",
    "output",
    "parsable",
    "wait",
    "wrap",
)


class Site(BaseModel):
    """The settings of a Slurm cluster, as its site file gives them.

    Attributes:
        version: of the file's format.
        cpu: options of sbatch, without their dashes, for jobs that need no GPU.
        gpu: the same for jobs that need one, or None if the cluster is to use no GPU.
        setup: shell commands that each job runs first.
        jobs: how many jobs may be submitted at once.
        job_minutes: tasks are packed into a job up to this much estimated work.
        training_cores: the cores that a job gets for a parallel task.
        retries: how often a task is submitted again after its job was lost without progress.
    """

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    version: Literal[1] = 1
    cpu: Options = {}
    gpu: Options | None = None
    setup: list[str] = []
    jobs: Annotated[int, Field(ge=1, le=MOST_JOBS)] = 50
    job_minutes: Annotated[float, Field(gt=0)] = 10
    training_cores: Annotated[int, Field(ge=1)] = training_threads()
    retries: Annotated[int, Field(ge=0)] = 3

    @field_validator("cpu", "gpu")
    @classmethod
    def _can_be_passed_on(cls, options: Options | None) -> Options | None:
        if options is None:
            return None
        named = {name.lstrip("-").replace("_", "-"): value for name, value in options.items()}
        for name, value in named.items():
            if name in RESERVED:
                advice = "; use gres" if "gpus" in name else ""
                raise ValueError(f"vpbench sets {name} itself{advice}")
            if not (re.fullmatch("[a-z][a-z-]+", name) and str(value).isprintable()):
                raise ValueError(f"{name} must be a long option of sbatch, with one line of text")
        return {name: value for name, value in named.items() if value is not False}

    def options(self, resources: Resources) -> Options:
        """The options of sbatch for a job whose tasks have these needs."""
        options = dict(self.gpu or {}) if resources.gpu else dict(self.cpu)
        asked = int(options.get("cpus-per-task", CORES_FOR_A_GPU if resources.gpu else 1))
        needed = max(resources.ranks, self.training_cores if resources.parallel else 1)
        if resources.gpu:
            options["gres"] = _with_gpus(str(options.get("gres", "")), resources.ranks)
            asked *= resources.ranks
        if "cpus-per-gpu" not in options:
            options["cpus-per-task"] = max(asked, needed)
        return options


def _with_gpus(gres: str, count: int) -> str:
    """Sets the number of GPUs in a list of generic resources, such as gpu:p100:1,lscratch:100."""
    entries = [entry.strip() for entry in gres.split(",") if entry.strip()]
    for i, entry in enumerate(entries):
        if entry.partition(":")[0] == "gpu":
            entries[i] = re.sub(r":\d+$", "", entry) + f":{count}"
            return ",".join(entries)
    return ",".join([*entries, f"gpu:{count}"])
