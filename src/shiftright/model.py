"""The Model API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.identity import WeightsIdentity
from shiftright.engine.scheduler import Scheduler, Usage
from shiftright.errors import ShiftrightError
from shiftright.families import speech_tokens
from shiftright.families.prompting import NO_TASK
from shiftright.families.speech import SpeechTokens
from shiftright.generation import datasets, scoring
from shiftright.generation.chat import Chat
from shiftright.generation.constraints import ConstraintCompiler
from shiftright.generation.conversation import Conversation
from shiftright.generation.lengths import check_fit, check_takes_text
from shiftright.generation.per_input import PerInput
from shiftright.generation.request import Request, results_of
from shiftright.generation.resources import Resources
from shiftright.generation.streaming import Stream
from shiftright.inputs import texts
from shiftright.inputs.messages import Message, is_messages
from shiftright.inputs.other_names import METHODS, advice_on
from shiftright.inputs.padding import Padding, take_batch
from shiftright.options import Options, one_text
from shiftright.results import Result, Score
from shiftright.tokenization.chat import is_one_conversation
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.transformer.ops import Backend

if TYPE_CHECKING:
    from shiftright.explain.explanation import Explanation
    from shiftright.speech.audio import Audio
    from shiftright.speech.recognizer import Recognizer
    from shiftright.speech.transcriber import Progress, Transcription
    from shiftright.speech.transcript import Transcript
    from shiftright.translation.translator import Translator

Texts = list[str] | tuple[str, ...]
OnePrompt = str | Sequence[int]  # a text, or its token ids
Prompts = Texts | list[list[int]]
BatchEncoding = Mapping[str, Any]  # a tokenizer's output, with input_ids and attention_mask
Messages = Sequence[Message] | str  # a string is one message from the user


def _unchecked(conversation: Any, label: str) -> Any:
    return conversation  # making its prompt checks it


class Model:
    """A loaded model. It is safe to call from several threads, whose requests then share steps.

    `**options` are the fields of shiftright.options.Options.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        tokenizer: Tokenizer,
        backend: Backend,
        scheduler: Scheduler,
        load_again: Callable[[], "Model"],
        missing_draft: str | None = None,
    ) -> None:
        self.spec = spec = checkpoint.spec
        self.tokenizer = tokenizer
        self.settings = checkpoint.settings
        self.tasks = checkpoint.settings.tasks
        self.adapter_digests = checkpoint.adapter_digests
        self._checkpoint = checkpoint
        self._backend = backend
        self._load_again = load_again
        self._missing_draft = missing_draft
        constraints = ConstraintCompiler(tokenizer, spec)
        weights = WeightsIdentity(checkpoint.folders)
        self._resources = Resources(
            spec,
            self.settings,
            tokenizer,
            constraints,
            scheduler,
            weights,
            backend,
            self.adapter_digests,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model as its name and settings, so that unpickling loads it."""
        return self._load_again, ()

    if not TYPE_CHECKING:  # which would then take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            if advice := advice_on(name, METHODS):
                raise AttributeError(f"A Model has no {name}. {advice}")
            return object.__getattribute__(self, name)

    @property
    def usage(self) -> Usage:
        """What the engine has done and holds."""
        return self._resources.scheduler.usage

    @property
    def draft_hint(self) -> str | None:
        """A line for a command to print, if a draft that is not downloaded would be used."""
        if (name := self._missing_draft) is None:
            return None
        return f"For the same answers sooner, add --draft {name} once. It is then the default."

    @overload
    def generate(self, prompt: OnePrompt, **options: Any) -> Result: ...
    @overload
    def generate(self, prompt: Prompts, **options: Any) -> list[Result]: ...
    @overload
    def generate(
        self, prompt: BatchEncoding | None = None, **options: Any
    ) -> Result | list[Result]: ...
    def generate(self, prompt: Any = None, **options: Any) -> Result | list[Result]:
        """Continues a prompt, or with an encoder-decoder, answers it. The text goes in as given.

        With a `source` or `target` language, it goes in whole as the translation task's input.
        `alignments=True` fills in Result.alignments.
        Padded ids need their `attention_mask`. A tokenizer's output may go in whole or as keywords.
        """
        prompt, mask = take_batch(prompt, options)
        prompt = self.padding(options).strip(prompt, mask)
        aligns = options.pop("alignments", False)
        inputs = texts.label_prompts(prompt)
        jobs = list(PerInput(options).generations(self.request, inputs)[1])
        if aligns:
            from shiftright.explain.alignment import generate_aligned

            given = [text for text, _ in inputs if isinstance(text, str)]
            if len(given) < len(inputs):
                raise ShiftrightError("Alignments point into a text, so give one, not token ids.")
            results = generate_aligned(self._backend, jobs, given)
        else:
            results = results_of(jobs)
        return results[0] if texts.is_one_prompt(prompt) else results

    def generate_iter(
        self, prompts: Iterable[OnePrompt] | BatchEncoding | None = None, **options: Any
    ) -> Iterator[Result]:
        """Like `generate` without alignments, for any number of prompts."""
        prompts, mask = take_batch(prompts, options)
        padding = self.padding(options)
        if mask is not None or isinstance(prompts, Mapping) or hasattr(prompts, "ndim"):
            inputs = iter(texts.label_prompts(padding.strip(prompts, mask)))
        else:
            inputs = texts.label_lazily(prompts, padding.check_prompt)
        return datasets.results_in_order(*PerInput(options).generations(self.request, inputs))

    def stream(self, prompt: OnePrompt | Sequence[Message], **options: Any) -> Stream:
        """Stream `generate` for a prompt or `chat` for messages, in pieces of whole characters."""
        options.setdefault("num_return_sequences", 1)
        if texts.is_one_prompt(prompt) or (isinstance(prompt, Mapping) and "input_ids" in prompt):
            prompt = self.padding(options).strip(prompt, options.pop("attention_mask", None))
            request, given = self.request(options), texts.check_prompt(prompt, "The input")
        else:
            request = self.request(options, chat=True)
            given = request.chat_prompt(prompt)
        return Stream(request, request.generation(given, "The input", streams=True))

    @overload
    def chat(self, messages: Messages, **options: Any) -> Result: ...
    @overload
    def chat(self, messages: Sequence[Messages], **options: Any) -> list[Result]: ...
    def chat(
        self, messages: Messages | Sequence[Messages], **options: Any
    ) -> Result | list[Result]:
        """Return the assistant's answer. With `tools`, it may hold calls, for the caller to run.

        `continue_final_message` goes on with a last message from the assistant.
        `template_variables` may give the chat template extra values.
        """
        is_one = is_one_conversation(messages)
        inputs = [(messages, "")] if is_one else texts.label_all(messages, False, _unchecked)
        new_request = partial(self.request, chat=True)
        results = results_of(list(PerInput(options).generations(new_request, inputs)[1]))
        return results[0] if is_one else results

    def chat_iter(self, conversations: Iterable[Messages], **options: Any) -> Iterator[Result]:
        """Like `chat`, for any number of conversations. It reads a bounded way ahead."""
        inputs = texts.label_lazily(conversations, _unchecked)
        new_request = partial(self.request, chat=True)
        return datasets.results_in_order(*PerInput(options).generations(new_request, inputs))

    def conversation(self, messages: Sequence[Message] = (), **options: Any) -> Conversation:
        """Begin a chat over several turns."""
        return Conversation(partial(self.request, chat=True), messages, options)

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
        translations = PerInput(options).in_groups(
            texts.label_texts(text, texts.MAX_TRANSLATED_CHARACTERS),
            lambda own, inputs: self.translator(source, target, **own).translate(inputs),
        )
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
        from shiftright.translation.records import Place

        if isinstance(lines, str) or not isinstance(lines, Iterable):
            raise ShiftrightError("translate_lines takes many strings. For one, use translate.")
        translator = self.translator(source, target, **options)
        return translator.translate_lines(lines, Place(line=first_line))

    def translator(
        self,
        source: str | None = None,
        target: str | None = None,
        glossary: Mapping[str, str] | None = None,
        **given: Any,
    ) -> "Translator":
        """Return what `translate` uses, for callers with their own segments, such as documents."""
        from shiftright.translation.translator import Translator

        languages, request = Request.of_translation(
            self._resources, source, target, one_text(given)
        )
        own_limit = any(given.get(name) is not None for name in ("max_new_tokens", "max_length"))
        return Translator.of(request, languages, own_limit, glossary)

    @overload
    def summarize(self, article: str, **options: Any) -> str: ...
    @overload
    def summarize(self, article: Texts, **options: Any) -> list[str]: ...
    def summarize(self, article: str | Texts, **options: Any) -> str | list[str]:
        """Summarises with the checkpoint's settings for the task. A blank text gives ""."""
        from shiftright.generation.summaries import summarize

        check_takes_text(self.spec)
        if (encoder := self.spec.encoder) is None:
            raise ShiftrightError(
                "This model has no summarisation task. Choose an encoder-decoder, such as "
                "facebook/bart-large-cnn, or use generate with a prompt of your own."
            )
        new_request = partial(Request.of, self._resources, self.tasks.get("summarization", NO_TASK))
        summaries = PerInput(options).in_groups(
            texts.label_texts(article, texts.MAX_TRANSLATED_CHARACTERS),
            lambda own, articles: summarize(new_request(one_text(own)), articles, encoder),
        )
        return summaries[0] if isinstance(article, str) else summaries

    @overload
    def score(
        self,
        source: OnePrompt | Sequence[Message],
        target: OnePrompt | None = None,
        *languages: str | None,
        **options: Any,
    ) -> Score: ...
    @overload
    def score(
        self, source: OnePrompt | Prompts, target: Prompts, *languages: str | None, **options: Any
    ) -> list[Score]: ...
    @overload
    def score(self, source: Prompts, **options: Any) -> list[Score]: ...
    @overload
    def score(
        self, source: Any = None, target: Any = None, *languages: str | None, **options: Any
    ) -> Score | list[Score]: ...
    def score(  # type: ignore[misc]  # the overloads abridge the later arguments
        self,
        source: Any = None,
        target: OnePrompt | Prompts | BatchEncoding | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
        **options: Any,
    ) -> Score | list[Score]:
        """Return the log-probability of each token of `target`, given `source` and those before.

        With a language, the pair is scored as a translation, with the family's prefix or tokens.
        Without a target, `source` itself is scored, `window` tokens at a time and `stride` apart.
        Either may be a tokenizer's output. As keywords, that is the source's.
        The source may be messages. Without a target, the last is then scored as their answer.
        """
        padding = self.padding({})
        source, mask = take_batch(source, options)
        if not (is_chat := is_messages(source)):
            source = padding.strip(source, mask)
        target = padding.strip(target, is_target=True)
        scorer = self.scorer(source_language, target_language, **options)
        pending = [scorer.prepare(pair, label) for pair, label in scoring.pair_up(source, target)]
        scores = list(datasets.in_order(scorer.request, pending))
        is_one = is_chat or texts.is_one_prompt(source)
        return scores[0] if is_one and (target is None or texts.is_one_prompt(target)) else scores

    def score_iter(
        self,
        pairs: Iterable[tuple[OnePrompt | Sequence[Message], OnePrompt | None]],
        source_language: str | None = None,
        target_language: str | None = None,
        **options: Any,
    ) -> Iterator[Score]:
        """Like `score`, for any number of pairs. It reads a bounded way ahead."""
        scorer = self.scorer(source_language, target_language, **options)
        inputs = texts.label_lazily(pairs, partial(scoring.check_pair, padding=self.padding({})))
        return datasets.in_order(scorer.request, (scorer.prepare(*one) for one in inputs))

    def scorer(
        self, source_language: str | None = None, target_language: str | None = None, **options: Any
    ) -> scoring.Scorer:
        """Return what `score` uses, for callers that handle its jobs, such as the command."""
        salt = options.pop("cache_salt", None)
        given = {"source": source_language, "target": target_language, "cache_salt": salt}
        return scoring.Scorer(self.request(given), options)

    def logits(
        self, token_ids: ArrayLike, source_ids: ArrayLike | None = None
    ) -> NDArray[np.float32]:
        """Return [len(token_ids), vocabulary] for the decoder's input ids, start token included."""
        check_takes_text(self.spec)
        encoder, source = self.spec.encoder, []
        if (encoder is None) != (source_ids is None):
            need = "has an encoder, so it needs" if encoder else "has no encoder, so it takes no"
            raise ShiftrightError(f"This model {need} source_ids.")
        if encoder:
            source = texts.check_token_ids(source_ids, "source_ids")
            check_fit(source, encoder, self.tokenizer, "source_ids")
        tokens = texts.check_token_ids(token_ids, "token_ids")
        check_fit(tokens, self.spec.decoder, self.tokenizer, "token_ids")
        return Request(self._resources, NO_TASK, Options()).logits(source, tokens, len(tokens))

    def explain(
        self,
        text: "str | Sequence[Message] | Audio",
        source: str | None = None,
        target: str | None = None,
        **options: Any,
    ) -> "Explanation":
        """Records every step of `generate`, of `chat` for messages, or with languages `translate`.

        A speech model takes a recording, and decodes the window from `start` seconds on.
        """
        from shiftright.explain.generation import explain_generation
        from shiftright.explain.speech import explain_speech
        from shiftright.explain.translation import explain_translation

        checkpoint, backend, given = self._checkpoint, self._backend, cast(Any, text)
        if self.spec.takes_audio:
            return explain_speech(checkpoint, self.recognizer, given, source, target, **options)
        if source is not None or target is not None:
            translator = partial(self.translator, source, target)
            return explain_translation(checkpoint, backend, translator, given, **options)
        is_chat = isinstance(text, list | tuple) and any(isinstance(m, Mapping) for m in text)
        prompt = Chat(self.tokenizer, options).prompt(text) if is_chat else given
        request = partial(self.request, chat=is_chat)
        return explain_generation(checkpoint, backend, request, prompt, **options)

    def transcribe(
        self, audio: "Audio", language: str | None = None, task: str | None = None, **options: Any
    ) -> "Transcript":
        """Return the speech in a recording of any length. It takes what `transcribe_iter` takes."""
        return self.transcribe_iter(audio, language, task, **options).finish()

    def transcribe_iter(
        self,
        audio: "Audio",
        language: str | None = None,
        task: str | None = None,
        *,
        prompt: str | None = None,
        word_timestamps: bool = False,
        channels: bool = False,
        live: bool = False,
        progress: "Progress | None" = None,
        warn: Callable[[str], None] | None = None,
        **options: Any,
    ) -> "Transcription":
        """Yield the segments of a path, a binary file, 16 kHz samples or an iterator of chunks.

        `task="translate"` writes English, and `prompt` may spell out names and terms.
        `channels` transcribes each channel apart. `live` gives words seconds after they are heard.
        `progress` gets the seconds done and their total, and may raise to stop the work.
        `warn` gets each of the transcript's warnings, in place of a ShiftrightWarning.
        """
        from shiftright.speech.transcriber import Transcription

        recognizer = self.recognizer(task, prompt, **options)
        return Transcription(
            recognizer, audio, language, word_timestamps, channels, live, progress, warn
        )

    def recognizer(
        self, task: str | None = None, prompt: str | None = None, **options: Any
    ) -> "Recognizer":
        """Return what `transcribe` uses for each window, for callers that cut their own."""
        from shiftright.speech.recognizer import Recognizer

        if not self.spec.takes_audio:
            raise ShiftrightError(
                "This model takes text, not speech. Choose one such as openai/whisper-base."
            )
        tokens, given = self._speech_tokens, one_text(options)
        return Recognizer.of(self._resources, self._backend, tokens, task, prompt, given)

    def padding(self, options: Mapping[str, Any]) -> Padding:
        """Return what strips token ids of padding, for a caller with these options."""
        settings = options, self.settings.values, self._checkpoint.config
        named, special = self.tokenizer.named_ids, self.tokenizer.special_ids
        return Padding.of(settings, named, special, has_encoder=self.spec.encoder is not None)

    @cached_property
    def _speech_tokens(self) -> SpeechTokens:
        model_type, ids = self._checkpoint.config["model_type"], self.tokenizer.vocabulary.ids()
        return speech_tokens(model_type, self.settings.values, ids, self.spec.decoder)

    def request(self, options: Mapping[str, Any], chat: bool = False) -> Request:
        """Return what `generate` or `chat` uses, for callers that run its jobs, like the server."""
        if chat:
            return Request.of_chat(self._resources, options)
        given = dict(options)
        source, target = given.pop("source", None), given.pop("target", None)
        if source is None and target is None:
            return Request.of(self._resources, NO_TASK, given)
        return Request.of_translation(self._resources, source, target, given)[1]
