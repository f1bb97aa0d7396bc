"""Runs multimodalsrm for msrm.py: a job's name comes in on a line, and its objective goes out."""

import sys
import warnings

import msrm_programs as programs
import msrm_scenes as scenes


def jobs(api):
    """Written once, for either package. Each returns an objective."""
    e, short = scenes.film(api), scenes.film(api, 150, 100)
    problems = {}

    def gradient(shape):
        if shape not in problems:
            problem = programs.problem_of(
                scenes.film_gp(api), e if shape == "E" else scenes.shape_f(api)
            )
            problems[shape] = problem, scenes.plausible_point(problem)
        problem, x = problems[shape]
        return problem.value_gradient(x)[0]

    return {
        "R fit": lambda: scenes.film_r(api).fit(e).objective_history_[-1],
        "MAP": lambda: scenes.film_gp(api).fit(short).objective_,
        "gradient E": lambda: gradient("E"),
        "gradient F": lambda: gradient("F"),
    }


if __name__ == "__main__":
    import multimodalsrm

    warnings.simplefilter("ignore")
    known = jobs(multimodalsrm)
    print("0", flush=True)
    for line in sys.stdin:
        print(float(known[line.strip()]()), flush=True)
