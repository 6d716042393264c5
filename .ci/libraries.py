"""Ordinary uses of Hugging Face's libraries: `libraries.py RESULTS.json CASE...` writes what each case gives.

check_libraries.py runs this on PyTorch and under ctensor-run.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILGPT2 = "distilbert/distilgpt2"
WHISPER = "openai/whisper-tiny"
SENTENCES = ["A cat sat on the mat.", "Rain is expected over the hills tomorrow evening.", "Yes", "What a dull film."]


def minilm():
    tokens = transformers.AutoTokenizer.from_pretrained(MINILM)(SENTENCES, padding=True, return_tensors="pt")
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(MINILM)(**tokens).last_hidden_state.flatten().tolist()


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MINILM)
    embeddings = model.encode(SENTENCES)
    return embeddings.flatten().tolist() + model.similarity(embeddings, embeddings).flatten().tolist()


def greedy_text(auto_class, name, prompt):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = auto_class.from_pretrained(name).generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=20)
    return tokenizer.decode(tokens[0])


def distilgpt2():
    return greedy_text(transformers.AutoModelForCausalLM, DISTILGPT2, "The history of computers began when")


def t5():
    prompt = "translate English to German: The house is wonderful, and the garden is large."
    return greedy_text(transformers.AutoModelForSeq2SeqLM, "google-t5/t5-small", prompt)


def whisper():
    """The log-mel features come from `stft`. The sound is a run of synthetic vowels, so the text is nonsense."""
    time = np.arange(48000) / 16000
    phase = 2 * np.pi * (120 * time + 4 * np.sin(3 * time))
    formants = 500 + 250 * np.sin(5 * time), 1500 + 600 * np.cos(4 * time)
    voice = sum(np.sin(k * phase) / (1 + ((120 * k - f) / 90) ** 2) for k in range(1, 30) for f in formants)
    processor = transformers.AutoProcessor.from_pretrained(WHISPER)
    inputs = processor(voice * np.sin(4 * time) ** 2 / 8, sampling_rate=16000, return_tensors="pt")
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(WHISPER)
    tokens = model.generate(**inputs, max_new_tokens=16)[0].tolist()
    return f"{processor.decode(tokens)} {tokens}"


def pipeline():
    classify = transformers.pipeline("sentiment-analysis", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    return [each["score"] * (1 if each["label"] == "POSITIVE" else -1) for each in classify(SENTENCES)]


def image_logits(name):
    """The pixels are a pattern that needs no file and no random stream."""
    pixels = (torch.arange(2 * 3 * 224 * 224) ** 2 // 997 % 255).view(2, 3, 224, 224) / 127 - 1
    with torch.no_grad():
        return transformers.AutoModelForImageClassification.from_pretrained(name)(pixels).logits.flatten().tolist()


def resnet():
    return image_logits("microsoft/resnet-50")


def vit():
    return image_logits("google/vit-base-patch16-224")


def trainer():
    """Three steps, and a checkpoint. The random streams differ, so there is no dropout, shuffling or random head."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        MINILM, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
    )
    model.classifier.weight.data.copy_(torch.arange(768.0).sin().view(2, 384) / 10)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    rows = [{**tokenizer(text), "label": i % 2} for i, text in enumerate(SENTENCES)]
    with tempfile.TemporaryDirectory() as folder:
        options = transformers.TrainingArguments(
            folder, max_steps=3, per_device_train_batch_size=len(rows), logging_steps=1, report_to="none"
        )
        run = transformers.Trainer(model, options, train_dataset=rows, processing_class=tokenizer)
        run.train()
        saved = transformers.AutoModelForSequenceClassification.from_pretrained(Path(folder, "checkpoint-3"))
    logged = [step[key] for step in run.state.log_history[:3] for key in ("loss", "grad_norm")]
    return logged + saved(**tokenizer(SENTENCES, padding=True, return_tensors="pt")).logits.flatten().tolist()


if __name__ == "__main__":
    results = {case: globals()[case]() for case in sys.argv[2:]}
    Path(sys.argv[1]).write_text(json.dumps({"library": torch.Tensor.__module__.partition(".")[0], **results}))
