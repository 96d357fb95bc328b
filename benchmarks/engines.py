"""One engine in a process of its own: text in, text out, timed on request.

Reads a JSON description from standard input, then runs the workload once per further line.
"""

import json
import secrets
import sys
import time
from pathlib import Path

from corpus import TO_GERMAN


def shiftright_engine(job):
    import shiftright

    model = shiftright.load(job["model"], precision=job["precision"], threads=job["threads"])

    def options():
        """With a new salt each time, so that no round is served from the prefix cache."""
        has_cache = "cache_salt" in shiftright.options.NAMES  # a baseline may not
        return job["options"] | ({"cache_salt": secrets.token_hex()} if has_cache else {})

    return {
        "translate": lambda texts: model.translate(texts, "en", "de", **options()),
        "summarize": lambda texts: model.summarize(texts, **options()),
        "generate": lambda texts: [result.text for result in model.generate(texts, **options())],
    }[job["task"]]


def by_sentence(job, run):
    if job["task"] != "translate":
        return run

    def translate(lines):
        split = [job["sentences"][line] for line in lines]
        results = iter(run([TO_GERMAN + sentence for line in split for sentence in line]))
        return [" ".join(next(results) for _ in line) for line in split]

    return translate


def ctranslate2_engine(job):
    sys.modules["torch"] = sys.modules["transformers"] = None  # only its converters need them
    import ctranslate2
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(job["tokenizer"])
    options, workers = job["options"], job["workers"]
    kind = ctranslate2.Generator if job["task"] == "generate" else ctranslate2.Translator
    model = kind(
        job["converted"],
        compute_type=job["precision"],
        inter_threads=workers,
        intra_threads=job["threads"] // workers,
    )

    def run(texts):
        tokens = [encoding.tokens for encoding in tokenizer.encode_batch(texts)]
        batch = min(32, -(-len(texts) // workers))
        if job["task"] == "generate":
            results = model.generate_batch(
                tokens,
                max_batch_size=batch,
                min_length=options.get("min_new_tokens", 0),
                max_length=options["max_new_tokens"],
                sampling_topk=0 if "top_p" in options else 1,
                sampling_topp=options.get("top_p", 1),
                sampling_temperature=options.get("temperature", 1),
                include_prompt_in_result=False,
            )
            return tokenizer.decode_batch([result.sequences_ids[0] for result in results])
        if job["task"] == "translate":
            settings = {"beam_size": options["num_beams"], "max_decoding_length": 299}
        else:  # bart-large-cnn's own settings
            settings = {"beam_size": 4, "length_penalty": 2, "no_repeat_ngram_size": 3}
            settings |= {"min_decoding_length": 55, "max_decoding_length": 141}
        results = model.translate_batch(tokens, max_batch_size=batch, **settings)
        ids = [list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results]
        return tokenizer.decode_batch(ids)

    return by_sentence(job, run)


def transformers_engine(job):
    import torch
    import transformers

    torch.set_num_threads(job["threads"])
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    causal = job["task"] == "generate"
    auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
    model = auto.from_pretrained(job["model"], dtype="float32")
    side = "left" if causal else "right"
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"], padding_side=side)
    options = job["options"] | (
        {"do_sample": True, "top_k": 0} if "top_p" in job["options"] else {}
    )

    def run(texts):
        ordered, results = sorted(texts, key=len), {}
        for batch in (ordered[start : start + 32] for start in range(0, len(texts), 32)):
            inputs = tokenizer(batch, return_tensors="pt", padding=True)
            ids = model.generate(**inputs, **options)[:, inputs.input_ids.shape[1] * causal :]
            results.update(zip(batch, tokenizer.batch_decode(ids, True), strict=True))
        return [results[text] for text in texts]

    return by_sentence(job, run)


def llama_cpp_engine(job):
    """Through its C interface, which decodes many sequences per step. It does not sample here."""
    import llama_cpp as llama
    import numpy as np
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(job["tokenizer"])
    llama.llama_backend_init()
    defaults = llama.llama_model_default_params()
    model = llama.llama_model_load_from_file(job["converted"].encode(), defaults)
    vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    settings = llama.llama_context_default_params()
    settings.n_seq_max = len(job["calls"][0])
    settings.n_ctx = 256 * settings.n_seq_max
    settings.n_threads = settings.n_threads_batch = job["threads"]
    context = llama.llama_init_from_model(model, settings)
    batch = llama.llama_batch_init(2048, 0, 1)

    def run(texts):
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        sequences = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        new = job["options"]["max_new_tokens"]
        for step in range(new):
            row, last_rows = 0, []
            for index, ids in enumerate(sequences):
                for position in range(len(ids) - 1 if step else 0, len(ids)):
                    batch.token[row], batch.pos[row] = ids[position], position
                    batch.n_seq_id[row], batch.seq_id[row][0] = 1, index
                    batch.logits[row] = position == len(ids) - 1
                    row += 1
                last_rows.append(row - 1)
            batch.n_tokens = row
            if llama.llama_decode(context, batch):
                raise RuntimeError("llama_decode failed")
            for ids, last in zip(sequences, last_rows, strict=True):
                logits = llama.llama_get_logits_ith(context, last)
                ids.append(int(np.ctypeslib.as_array(logits, (vocabulary,)).argmax()))
        return tokenizer.decode_batch([ids[-new:] for ids in sequences])

    return run


ENGINES = {
    "shiftright": shiftright_engine,
    "baseline": shiftright_engine,
    "CTranslate2": ctranslate2_engine,
    "transformers": transformers_engine,
    "llama.cpp": llama_cpp_engine,
}


def peak_megabytes() -> float:
    """Peak resident memory, mapped files included. getrusage would count the parent's too."""
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    job = json.loads(sys.stdin.readline())
    run = ENGINES[job["engine"]](job)
    run(job["calls"][0][:1])  # warms up
    print(json.dumps({}), flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        texts = [text for call in job["calls"] for text in run(call)]
        seconds = time.perf_counter() - start
        print(
            json.dumps({"seconds": seconds, "texts": texts, "peak": peak_megabytes()}), flush=True
        )


if __name__ == "__main__":
    main()
