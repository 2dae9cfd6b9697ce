"""A cluster's settings, which stay out of the protocol so that it runs anywhere."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from vpbench.engine.pool import training_threads
from vpbench.engine.task import Resources

Options = dict[str, str | int | bool]
OURS = (
    *("array", "job-name", "output", "error", "nodes", "ntasks", "ntasks-per-node", "chdir"),
    *("wrap", "wait", "parsable", "clusters", "gpus", "gpus-per-node", "gpus-per-task"),
)


class Site(BaseModel):
    """`cpu` and `gpu` are options of sbatch, without their dashes."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    version: Literal[1] = 1
    cpu: Options = {}
    gpu: Options | None = None
    setup: list[str] = []
    jobs: Annotated[int, Field(ge=1, le=1000)] = 50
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
            if name in OURS:
                raise ValueError(f"vpbench sets {name} itself" + "; use gres" * ("gpus" in name))
            if not (re.fullmatch("[a-z][a-z-]+", name) and str(value).isprintable()):
                raise ValueError(f"{name} must be a long option of sbatch, with one line of text")
        return {name: value for name, value in named.items() if value is not False}

    def options(self, resources: Resources) -> Options:
        options = dict(self.gpu or {} if resources.gpu else self.cpu)
        asked = int(options.get("cpus-per-task", 1))
        needed = max(resources.ranks, self.training_cores if resources.parallel else 1)
        if resources.gpu:
            kind = re.sub(r":\d+$", "", str(options.get("gres", "gpu")))
            options["gres"] = f"{kind}:{resources.ranks}"
            asked *= resources.ranks
        if "cpus-per-gpu" not in options:
            options["cpus-per-task"] = max(asked, needed)
        return options
