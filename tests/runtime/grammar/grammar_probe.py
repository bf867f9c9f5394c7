"""Questions the grammars of JSON Schemas, through GrammarProbe.cpp."""

import json

from harness import built_test_program, run


def ask_all(schemas, texts=(), samples=0):
    texts = list(texts)
    questions = [{"schema": schema, "texts": texts, "samples": samples} for schema in schemas]
    return json.loads(run(built_test_program("grammar_probe"), stdin=json.dumps(questions)).stdout)


def ask(schema, texts=(), samples=0):
    return ask_all([schema], texts, samples)[0]
