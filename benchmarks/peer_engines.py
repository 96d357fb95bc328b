"""The other engines, each as a function from texts to texts. None of them imports shiftright."""

import sys

from corpus import TO_GERMAN


def shared_length(job, sequences):
    """How many tokens all begin with, if the workload is about that."""
    if not job["shares_prefix"] or len(sequences) == 1:
        return 0
    return next(
        at for at, tokens in enumerate(zip(*sequences, strict=False)) if len(set(tokens)) > 1
    )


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
            shared = shared_length(job, tokens)
            results = model.generate_batch(
                [sequence[shared:] for sequence in tokens],
                static_prompt=tokens[0][:shared] or None,
                cache_static_prompt=False,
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
        elif job["task"] == "decode":
            settings = {"beam_size": options["num_beams"]}
            settings["min_decoding_length"] = options["min_new_tokens"]
            settings["max_decoding_length"] = options["max_new_tokens"]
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
    model = auto.from_pretrained(job["model"], dtype=job["precision"]).to(job["device"])
    side = "left" if causal else "right"
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"], padding_side=side)
    options = {name: value for name, value in job["options"].items() if name != "merge_beams"}
    options |= {"do_sample": True, "top_k": 0} if "top_p" in options else {}
    return in_padded_batches(job, model, tokenizer, options)


def in_padded_batches(job, model, tokenizer, options):
    causal = job["task"] == "generate"

    def run(texts):
        ordered, results = sorted(texts, key=len), {}
        for batch in (ordered[start : start + 32] for start in range(0, len(texts), 32)):
            inputs = tokenizer(batch, return_tensors="pt", padding=True).to(
                job.get("device", "cpu")
            )
            ids = model.generate(**inputs, **options)[:, inputs.input_ids.shape[1] * causal :]
            results.update(zip(batch, tokenizer.batch_decode(ids, True), strict=True))
        return [results[text] for text in texts]

    return by_sentence(job, run)


class LlamaCpp:
    """Through its C interface, which decodes many sequences per step. It does not sample here."""

    def __init__(self, job, path, longest):
        import llama_cpp as llama

        self.llama = llama
        llama.llama_backend_init()
        loading = llama.llama_model_default_params()
        loading.load_mode = llama.LLAMA_LOAD_MODE_NONE  # or weights that it repacks count twice
        model = llama.llama_model_load_from_file(path.encode(), loading)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        settings = llama.llama_context_default_params()
        settings.n_seq_max = len(job["calls"][0])
        settings.n_ctx = longest * (2 if job["shares_prefix"] else settings.n_seq_max)
        settings.n_batch, settings.kv_unified = 4096, job["shares_prefix"]
        settings.n_threads = settings.n_threads_batch = job["threads"]
        self.context = llama.llama_init_from_model(model, settings)
        self.batch = llama.llama_batch_init(4096, 0, 1)
        self.memory = llama.llama_get_memory(self.context)

    def logits(self, sequences, starts, outputs=1):
        """Return the last rows of each sequence, whose tokens before its start are cached."""
        import numpy as np

        batch, row, wanted = self.batch, 0, []
        for index, (ids, start) in enumerate(zip(sequences, starts, strict=True)):
            self.llama.llama_memory_seq_rm(self.memory, index, start, -1)
            for position in range(start, len(ids)):
                batch.token[row], batch.pos[row] = ids[position], position
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, index
                batch.logits[row] = position >= len(ids) - outputs
                row += 1
            wanted += range(row - outputs, row)
        batch.n_tokens = row
        if self.llama.llama_decode(self.context, batch):
            raise RuntimeError("llama_decode failed")
        rows = (self.llama.llama_get_logits_ith(self.context, row) for row in wanted)
        return [np.ctypeslib.as_array(logits, (self.vocabulary,)) for logits in rows]

    def best(self, sequences, starts, outputs=1):
        return [int(row.argmax()) for row in self.logits(sequences, starts, outputs)]


def speculate(model, draft, ids, length, guesses):
    """Extend the ids to a length as llama.cpp's server does, with a fixed number of guesses."""
    ids += model.best([ids], [0])
    drafted = 0  # tokens in the draft's cache
    while len(ids) < length:
        known = len(ids)
        for _ in range(guesses):
            ids += draft.best([ids], [drafted])
            drafted = len(ids) - 1
        chosen = model.best([ids], [known - 1], guesses + 1)
        right = next((i for i in range(guesses) if chosen[i] != ids[known + i]), guesses)
        ids[known:] = chosen[: right + 1]
        drafted = min(drafted, len(ids) - 1)
    del ids[length:]


def llama_cpp_engine(job):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(job["tokenizer"])
    new = job["options"]["max_new_tokens"]
    longest = max(len(tokenizer.encode(text)) for call in job["calls"] for text in call) + new + 32
    model = LlamaCpp(job, job["converted"], longest)
    draft = job.get("draft") and LlamaCpp(job, job["draft"], longest)

    def run(texts):
        model.llama.llama_memory_clear(model.memory, False)
        sequences = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        if draft:
            (ids,) = sequences
            speculate(model, draft, ids, len(ids) + new, job["guesses"])
            return [tokenizer.decode(ids[-new:])]
        if shared := shared_length(job, sequences):
            model.best([sequences[0][:shared]], [0])
            for index in range(1, len(sequences)):
                model.llama.llama_memory_seq_cp(model.memory, 0, index, 0, shared)
        starts = [shared] * len(sequences)
        for _ in range(new):
            tokens, starts = model.best(sequences, starts), list(map(len, sequences))
            for ids, token in zip(sequences, tokens, strict=True):
                ids.append(token)
        return tokenizer.decode_batch([ids[-new:] for ids in sequences])

    return run


def openvino_engine(job):
    return (openvino_decoder if job["task"] == "generate" else openvino_translator)(job)


def openvino_decoder(job):
    import openvino_genai as genai

    scheduling = genai.SchedulerConfig()
    scheduling.enable_prefix_caching = job["shares_prefix"]
    scheduling.max_num_batched_tokens = 2048
    pipeline = genai.LLMPipeline(
        job["converted"], "CPU", scheduler_config=scheduling, INFERENCE_NUM_THREADS=job["threads"]
    )
    sampling = {"do_sample": True} if "top_p" in job["options"] else {}

    def generate(texts):
        return pipeline.generate(
            texts, apply_chat_template=False, **job["options"], **sampling
        ).texts

    def first_then_the_rest(texts):
        """Only a finished prompt is in its cache."""
        return generate(texts[:1]) + (generate(texts[1:]) if texts[1:] else [])

    return first_then_the_rest if job["shares_prefix"] else generate


def openvino_translator(job):
    import transformers
    from optimum.intel import OVModelForSeq2SeqLM

    settings = {"INFERENCE_NUM_THREADS": str(job["threads"])}
    model = OVModelForSeq2SeqLM.from_pretrained(job["converted"], ov_config=settings)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["converted"])
    return in_padded_batches(job, model, tokenizer, job["options"])
