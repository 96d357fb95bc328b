"""load() and the Model API."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.backends.choice import check_threads, choose_backend
from shiftright.checkpoint.checkpoint import Checkpoint, open_checkpoint
from shiftright.checkpoint.hub import check_model_name
from shiftright.checkpoint.settings import NO_TASK
from shiftright.conversation import Conversation
from shiftright.engine.scheduler import Scheduler
from shiftright.errors import ShiftrightError
from shiftright.generator import Generator
from shiftright.generators import CHAT, Generators, one_text
from shiftright.inputs import MAX_TRANSLATED_CHARACTERS, labelled
from shiftright.ops import Backend
from shiftright.requests import Requests
from shiftright.results import Result, Score
from shiftright.streaming import Stream
from shiftright.summaries import summarize
from shiftright.text.chat import Message
from shiftright.text.tokenizer import Tokenizer, tokenizer_of
from shiftright.translation.languages import translation_task
from shiftright.translation.records import Place
from shiftright.translation.translator import Translator

if TYPE_CHECKING:
    from shiftright.explain.explanation import Explanation

Texts = list[str] | tuple[str, ...]


def load(
    name: str | os.PathLike[str],
    *,
    precision: str = "float32",
    device: str = "cpu",
    threads: int | None = None,
    revision: str | None = None,
) -> "Model":
    """Loads a Hugging Face checkpoint by hub name or folder.

    "float32" gives transformers' answers; "int8" is several times faster and nearly the same.
    `threads` defaults to the cores that this process may use.
    """
    check_model_name(name)
    build_backend = choose_backend(device, precision)
    check_threads(threads)
    checkpoint = open_checkpoint(name, revision)
    return Model(checkpoint, tokenizer_of(checkpoint), build_backend(checkpoint, threads))


class Model:
    """A loaded model. It is safe to call from several threads, whose requests then share steps.

    `**options` are the fields of shiftright.options.Options.
    """

    def __init__(self, checkpoint: Checkpoint, tokenizer: Tokenizer, backend: Backend) -> None:
        self.spec = checkpoint.spec
        self.tokenizer = tokenizer
        self.settings = checkpoint.settings
        self.tasks = checkpoint.settings.tasks
        self._checkpoint = checkpoint
        self._backend = backend
        self._requests = Requests(checkpoint.spec, checkpoint.settings, tokenizer)
        self._scheduler = Scheduler(backend)
        self._generators = Generators(checkpoint, self._scheduler, self._requests, tokenizer)

    @overload
    def generate(self, prompt: str, **options: Any) -> Result: ...
    @overload
    def generate(self, prompt: Texts, **options: Any) -> list[Result]: ...
    def generate(self, prompt: str | Texts, **options: Any) -> Result | list[Result]:
        """Continues a prompt, or with an encoder-decoder, answers it. The text goes in as given.

        With a `source` or `target` language, it goes in whole as the translation task's input.
        `alignments=True` fills in Result.alignments.
        """
        aligns = options.pop("alignments", False)
        generator, texts = self._generators.for_text(options), labelled(prompt)
        if aligns:
            from shiftright.explain.alignment import aligned_results

            results = aligned_results(self._backend, generator, texts)
        else:
            results = generator.results(texts)
        return results[0] if isinstance(prompt, str) else results

    def stream(self, prompt: str | Sequence[Message], **options: Any) -> Stream:
        """`generate` for a string or `chat` for messages, as pieces of whole characters."""
        generator, text = self._prompted(prompt, {"num_return_sequences": 1, **options})
        return Stream(generator, generator.prepare(text, "The input", streams=True))

    def chat(self, messages: Sequence[Message], **options: Any) -> Result:
        """The assistant's answer. `template_variables` may give the chat template extra values."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        generator, text = self._prompted(messages, options)
        return generator.results([(text, "The conversation")])[0]

    def conversation(self, messages: Sequence[Message] = (), **options: Any) -> Conversation:
        """A chat over several turns, each of which reads only what is new."""
        variables = options.pop("template_variables", None)
        self.tokenizer.chat.require()
        generator = self._generators.for_task(CHAT, one_text(options))
        return Conversation(generator, messages, variables)

    @overload
    def translate(
        self, text: str, source: str | None = None, target: str | None = None, **options: Any
    ) -> str: ...
    @overload
    def translate(
        self, text: Texts, source: str | None = None, target: str | None = None, **options: Any
    ) -> list[str]: ...
    def translate(
        self,
        text: str | Texts,
        source: str | None = None,
        target: str | None = None,
        **options: Any,
    ) -> str | list[str]:
        """Translates sentence by sentence, and keeps line breaks and the space around them."""
        translator = self.translator(source, target, **options)
        translations = list(translator.translate(labelled(text, MAX_TRANSLATED_CHARACTERS)))
        return translations[0] if isinstance(text, str) else translations

    def translate_lines(
        self,
        lines: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        first_line: int = 1,
        **options: Any,
    ) -> Iterator[str]:
        """Like `translate`, for a stream of any length. Messages count from `first_line`."""
        if isinstance(lines, str) or not isinstance(lines, Iterable):
            raise ShiftrightError("translate_lines takes many strings. For one, use translate.")
        translator = self.translator(source, target, **options)
        return translator.translate_lines(lines, Place(line=first_line))

    @overload
    def summarize(self, article: str, **options: Any) -> str: ...
    @overload
    def summarize(self, article: Texts, **options: Any) -> list[str]: ...
    def summarize(self, article: str | Texts, **options: Any) -> str | list[str]:
        """Summarises with the checkpoint's settings for the task. A blank text gives ""."""
        if self.spec.encoder is None:
            raise ShiftrightError(
                "This model has no summarisation task. Choose an encoder-decoder, such as "
                "facebook/bart-large-cnn, or use generate with a prompt of your own."
            )
        task = self.tasks.get("summarization", NO_TASK)
        generator = self._generators.for_task(task, one_text(options))
        articles = labelled(article, MAX_TRANSLATED_CHARACTERS)
        texts = summarize(generator, articles, self.spec.encoder)
        return texts[0] if isinstance(article, str) else texts

    @overload
    def score(
        self,
        source: str,
        target: str,
        source_language: str | None = None,
        target_language: str | None = None,
    ) -> Score: ...
    @overload
    def score(
        self,
        source: Texts,
        target: Texts,
        source_language: str | None = None,
        target_language: str | None = None,
    ) -> list[Score]: ...
    def score(
        self,
        source: str | Texts,
        target: str | Texts,
        source_language: str | None = None,
        target_language: str | None = None,
    ) -> Score | list[Score]:
        """The log-probability of each token of `target`, given `source` and the tokens before.

        With a language, the pair is scored as a translation, with the family's prefix or tokens.
        """
        task, languages = NO_TASK, (source_language, target_language)
        if languages != (None, None):
            _, task = translation_task(self.settings, self.tokenizer, *languages)
        sources, targets = labelled(source), labelled(target)
        if isinstance(source, str) != isinstance(target, str) or len(sources) != len(targets):
            raise ShiftrightError(
                f"Give two strings or two equally long lists, not {len(sources)} sources and "
                f"{len(targets)} targets."
            )
        jobs = [
            self._requests.scoring(text, target_text, label, task)
            for (text, label), (target_text, _) in zip(sources, targets, strict=True)
        ]
        self._scheduler.run(jobs)
        scores = [Score(job.labels, job.logprobs, sum(job.logprobs)) for job in jobs]
        return scores[0] if isinstance(source, str) else scores

    def logits(
        self, token_ids: ArrayLike, source_ids: ArrayLike | None = None
    ) -> NDArray[np.float32]:
        """[len(token_ids), vocabulary] for the decoder's input ids, start token included."""
        job = self._requests.logits(token_ids, source_ids)
        self._scheduler.run([job])
        return job.logits

    def explain(
        self,
        text: str,
        source: str | None = None,
        target: str | None = None,
        **options: Any,
    ) -> "Explanation":
        """Records every step of one decode. With a language, it explains the translation task."""
        from shiftright.explain.record import explain

        def generator(given: Mapping[str, Any]) -> Generator:
            if source is None and target is None:
                return self._generators.for_task(NO_TASK, given)
            return self._generators.for_translation(source, target, one_text(given))[1]

        return explain(self._checkpoint, self._backend, generator, text, **options)

    def generator(self, options: Mapping[str, Any], chat: bool = False) -> Generator:
        """What `generate` or `chat` uses, for callers that handle its jobs, such as the server."""
        return self._generators.for_task(CHAT if chat else NO_TASK, options)

    def translator(
        self,
        source: str | None = None,
        target: str | None = None,
        glossary: Mapping[str, str] | None = None,
        **given: Any,
    ) -> Translator:
        """What `translate` uses, for callers that bring their own segments, such as documents."""
        languages, generator = self._generators.for_translation(source, target, one_text(given))
        own_limit = any(given.get(name) is not None for name in ("max_new_tokens", "max_length"))
        return Translator.of(generator, languages, own_limit, glossary)

    def _prompted(
        self, prompt: str | Sequence[Message], given: dict[str, Any]
    ) -> tuple[Generator, str]:
        if isinstance(prompt, str):
            return self._generators.for_text(given), prompt
        text = self.tokenizer.chat.render(prompt, given.pop("template_variables", None))
        return self._generators.for_task(CHAT, given), text
