"""Writes decoders in the `llm` dialect. lit's Python runs this too, so it needs no package."""

from dataclasses import dataclass


def _sizes(shape):
    return "x".join(map(str, shape))


def tensor(*shape, element="f32"):
    """The type of a value with a row of this shape for each token."""
    return f"tensor<?x{_sizes(shape)}x{element}>"


@dataclass(frozen=True)
class Value:
    """It prints as its name. `shape` is a weight's, or that of one token's row."""

    name: str
    type: str
    shape: tuple[int, ...] = ()

    def __str__(self):
        return self.name


def _names(values):
    return ", ".join(value.name for value in values)


def _types(values):
    return ", ".join(value.type for value in values)


def clause(keyword, *values):
    """Operands under a keyword, such as `bias(%b : tensor<?x8xf32>)`."""
    return f"{keyword}({_names(values)} : {_types(values)})"


def region(arguments, body, element="f32"):
    """`body` computes %scalar from as many of the f32 scalars %a, %b and so on as `arguments`."""
    scalars = ", ".join(f"%{name}: f32" for name in "abcdef"[:arguments])
    return f"{{\n^bb0({scalars}):\n{body}\nllm.yield %scalar : {element}\n}}"


class DecoderText:
    """Each op adds a line and returns its result, which `name` may name for text written by hand.

    `source` is the file of the weights, for a module that is not given `--weights`.
    """

    def __init__(self, context, source=None):
        self.attributes = f"llm.context_length = {context}"
        if source:
            self.attributes += f', llm.source = "{source}"'
        self.lines = []

    def op(self, text, result_type, shape=(), name=None):
        result = Value(f"%{name or f'v{len(self.lines)}'}", result_type, tuple(shape))
        self.lines.append(f"{result} = {text}")
        return result

    def to_rows(self, text, *shape, name=None):
        """An op whose text ends before `-> RESULT`."""
        return self.op(f"{text} -> {tensor(*shape)}", tensor(*shape), shape, name)

    def keeping_type(self, text, x):
        """An op whose result has the type of its operand `x`."""
        return self.op(text, x.type, x.shape)

    def by_hand(self, lines, *shape):
        """Adds lines that define %result."""
        self.lines.append(lines)
        return Value("%result", tensor(*shape), shape)

    def weight(self, stored_name, *shape, element="f32", name=None):
        stored = f"!llm.weight<{element.lower()}, {_sizes(shape)}>"
        return self.op(f'llm.weight "{stored_name}" : {stored}', stored, shape, name)

    def embedding(self, table, by_position=False):
        op = "llm.position_embedding" if by_position else "llm.embedding"
        return self.to_rows(f"{op} {table}, %batch : {table.type}", table.shape[1])

    def lookup(self, stored_name, rows, width):
        """Each token's row of an f32 table."""
        return self.embedding(self.weight(stored_name, rows, width))

    def reshape(self, x, *shape, name=None):
        return self.to_rows(f"llm.reshape {x} : {x.type}", *shape, name=name)

    def slice(self, x, offset, stride, *shape):
        return self.to_rows(f"llm.slice {x} offset({offset}) stride({stride}) : {x.type}", *shape)

    def linear(self, x, matrix):
        return self.to_rows(f"llm.linear {x}, {matrix} : {x.type}, {matrix.type}", matrix.shape[0])

    def norm(self, x, *weights, epsilon, kind="rms"):
        operands = [x, *weights]
        text = f"llm.{kind}_norm {_names(operands)} epsilon({epsilon:e}) : {_types(operands)}"
        return self.keeping_type(text, x)

    def elementwise(self, inputs, body, element="f32"):
        """`body` is as for `region`."""
        shape = inputs[0].shape
        result = tensor(*shape, element=element)
        text = f"llm.elementwise {_names(inputs)} : ({_types(inputs)}) -> {result}"
        return self.op(f"{text} {region(len(inputs), body, element)}", result, shape)

    def combine(self, operation, left, right):
        """`operation` is one of `arith`, such as `addf`."""
        return self.elementwise([left, right], f"%scalar = arith.{operation} %a, %b : f32")

    def cache(self, keys, values, k="f16", v="f16"):
        """A new cache in these formats, after `keys` and `values` are appended."""
        heads, size = keys.shape
        cache = f"!llm.kv_cache<k = {k}, v = {v}, heads = {heads}, dim = {size}>"
        old = self.op(f"llm.cache : {cache}", cache)
        return self.op(f"llm.append {old}, {keys}, {values}, %batch : {cache}, {keys.type}", cache)

    def attention(self, queries, cache, mask, score, *clauses, positions="after_cache"):
        text = f"llm.attention {queries}, {cache}, %batch {positions}"
        parts = [text, f"mask(#llm.mask<{mask}>)", f"score(#llm.score<{score}>)", *clauses]
        return self.keeping_type(f"{' '.join(parts)} : {queries.type}, {cache.type}", queries)

    def returning(self, result):
        """The whole module. Only the interpreter runs one that returns every token's row."""
        return "\n".join(
            [
                f"module attributes {{{self.attributes}}} {{",
                f"func.func @decoder(%batch: !llm.batch) -> {result.type} {{",
                *self.lines,
                f"return {result} : {result.type}",
                "}}\n",
            ]
        )

    def finish(self, rows):
        """The whole module, with `rows` for its logits."""
        logits = rows.type.replace(">", ", #llm.outputs>")
        text = f"llm.output_rows {rows}, %batch : {rows.type} -> {logits}"
        return self.returning(self.op(text, logits))
