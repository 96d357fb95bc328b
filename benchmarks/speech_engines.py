"""One speech engine in a process of its own: samples in, segments out, timed on request.

Reads a JSON description from standard input, then transcribes one recording per further line.
"""

import json
import os
import secrets
import sys
import time

import numpy as np
from engines import peak_megabytes


def shiftright_engine(job):
    import shiftright

    model = shiftright.load(job["model"], precision="int8", threads=job["threads"])

    def transcribe(samples, language):
        # With a new salt each time, so that no round is served from the cache.
        options = {"num_beams": job["beams"], "cache_salt": secrets.token_hex()}
        transcript = model.transcribe(samples, language, warn=lambda message: None, **options)
        return [(one.start, one.end, one.text) for one in transcript.segments]

    return transcribe


def faster_whisper_engine(job):
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(job["converted"], "cpu", compute_type="int8", cpu_threads=job["threads"])
    pipeline = BatchedInferencePipeline(model) if job["is_batched"] else model

    def transcribe(samples, language):
        segments, _ = pipeline.transcribe(
            samples, language, beam_size=job["beams"], vad_filter=True
        )
        return [(one.start, one.end, one.text) for one in segments]

    return transcribe


def openvino_engine(job):
    os.environ.pop("ONEDNN_MAX_CPU_ISA", None)  # held to AVX2, it cannot load the model
    from openvino_genai import WhisperPipeline

    pipeline = WhisperPipeline(job["converted"], "CPU", INFERENCE_NUM_THREADS=job["threads"])

    def transcribe(samples, language):
        given = {"language": f"<|{language}|>"} if language else {}
        result = pipeline.generate(samples, task="transcribe", return_timestamps=True, **given)
        return [(one.start_ts, one.end_ts, one.text) for one in result.chunks or []]

    return transcribe


ENGINES = {
    "shiftright": shiftright_engine,
    "faster-whisper": faster_whisper_engine,
    "OpenVINO": openvino_engine,
}


def main() -> None:
    job = json.loads(sys.stdin.readline())
    transcribe = ENGINES[job["engine"]](job)
    print(json.dumps({}), flush=True)
    for line in sys.stdin:
        asked = json.loads(line)
        samples = np.load(asked["samples"])
        start = time.perf_counter()
        segments = transcribe(samples, asked["language"])
        seconds = time.perf_counter() - start
        answer = {"seconds": seconds, "segments": segments, "peak": peak_megabytes()}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
