"""Check that float32 gives transformers' tokens on clips of speech of up to 30 s."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import transformers

import shiftright
from shiftright.speech.audio import SAMPLE_RATE, open_recording

SECONDS = (2, 7, 13, 22, 30)  # the clips follow each other, so some begin and end within a word


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    with open_recording(arguments.recording) as recording:
        samples = np.concatenate(list(recording.chunks()))
    clips = np.split(samples, np.cumsum(SECONDS) * SAMPLE_RATE)[:-1]
    model = shiftright.load(arguments.model)
    reference = transformers.WhisperForConditionalGeneration.from_pretrained(arguments.model)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(arguments.model)

    print("| Beams | Timestamps | Clips with the same tokens |\n|---|---|---|")
    for beams, timestamps in product([1, 5], [False, True]):
        recognizer, same = model.recognizer(num_beams=beams), 0
        for clip in clips:
            recognizer.request.submit(
                job := recognizer.job(recognizer.frames(clip), timestamps=timestamps)
            )
            written = recognizer.result(job).token_ids
            instructions = recognizer.instructions(job.info.language, timestamps)
            expected = reference.float().generate(
                extractor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features,
                num_beams=beams,
                return_timestamps=timestamps,
                return_dict_in_generate=True,
                force_unique_generate_call=True,  # or it decodes on from the last timestamp
            )["sequences"][0]
            same += [*job.prompt, *instructions, *written] == expected.tolist()
        print(f"| {beams} | {'yes' if timestamps else 'no'} | {same} of {len(clips)} |", flush=True)


if __name__ == "__main__":
    main()
