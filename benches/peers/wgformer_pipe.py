"""Times `wgformer embed`, `rerank` or `translate` on lines, and prints the result as JSON.

One process answers every pass through a pipe, so that loading and compiling fall in the warm-up.
README.md describes the jobs.
"""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from inference_job import fastest, main, read_lines, time_passes
from wall_clock import Json


def arguments_of(job: Json) -> list[str]:
    if job["operation"] == "embedding":
        return ["embed", "--pooling=mean", "--normalize=true"]
    if job["operation"] == "reranking":
        return ["rerank", "--json-lines", f"--query={job['query']}"]
    return [
        "translate",
        f"--prefix={job['prefix']}",
        f"--beam={job['beam']}",
        f"--max-length={job['max_length']}",
        # CTranslate2 does not read generation_config.json, so both sides are given these.
        "--min-length=0",
        "--length-penalty=1",
        "--repetition-penalty=1",
        "--no-repeat-ngram=0",
    ]


def time_process(job: Json, batch_tokens: int) -> Json:
    lines = read_lines(job)
    text = "".join(f"{line}\n" for line in lines).encode()
    command = [job["wgformer"], *arguments_of(job), f"--model={job['model']}"]
    command.append(f"--batch-tokens={batch_tokens}")
    if job.get("device"):
        command.append(f"--device={job['device']}")

    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
        ThreadPoolExecutor(1) as writer,
    ):

        def send() -> None:
            assert process.stdin
            process.stdin.write(text)
            process.stdin.flush()

        def process_lines() -> list[bytes]:
            assert process.stdout
            # On a thread, because wgformer stops reading while its answers fill the other pipe.
            writer.submit(send)
            answers = [process.stdout.readline() for _ in lines]
            if not answers[-1]:
                raise SystemExit(f"error: wgformer ended with status {process.wait()}")
            return answers

        result = time_passes(process_lines, batch_tokens)

    answers = [answer.decode().removesuffix("\n") for answer in result["outputs"]]
    if job["operation"] == "embedding":
        return result | {"outputs": list(map(json.loads, answers))}
    if job["operation"] == "reranking":
        return result | {"outputs": [json.loads(answer)["score"] for answer in answers]}
    return result | {"outputs": answers}


def run(job: Json) -> Json:
    return fastest([time_process(job, batch_tokens) for batch_tokens in job["batch_tokens"]])


if __name__ == "__main__":
    main(run, __doc__)
