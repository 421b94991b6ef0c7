"""How `doctor` and `export` word a source's problems."""

from runfall.source import Problem, SourceStatus


def repeats_a_problem(status: SourceStatus) -> bool:
    """Whether the status's detail and fix only repeat one of its problems."""
    return any(problem.fix == status.fix for problem in status.problems)


def location_of(problem: Problem) -> str:
    return problem.where + (f" (and {problem.count - 1:,} more)" if problem.count > 1 else "")
