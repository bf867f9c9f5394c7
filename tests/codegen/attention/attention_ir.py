"""Writes a decoder that is nothing but attention: tables in, the sum of the layers out."""


def tensor(*shape, element="f32"):
    return f"tensor<?x{'x'.join(map(str, shape))}x{element}>"


class DecoderText:
    def __init__(self, vocabulary, context):
        self.vocabulary = vocabulary
        self.context = context
        self.lines = []
        self.cache = None

    def op(self, text):
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def lookup(self, name, width):
        """Each token's row of the f32 table `name`."""
        stored = f"!llm.weight<f32, {self.vocabulary}x{width}>"
        table = self.op(f'llm.weight "{name}" : {stored}')
        return self.op(f"llm.embedding {table}, %batch : {stored} -> {tensor(width)}")

    def heads(self, name, count, size):
        rows = self.lookup(name, count * size)
        return self.op(f"llm.reshape {rows} : {tensor(count * size)} -> {tensor(count, size)}")

    def elementwise(self, inputs, shape, body, element="f32"):
        """`body` computes %result from the f32 scalars %a, %b and so on."""
        types = ", ".join([tensor(*shape)] * len(inputs))
        arguments = ", ".join(f"%{name}: f32" for name in "abcdef"[: len(inputs)])
        return self.op(
            f"llm.elementwise {', '.join(inputs)} : ({types}) -> {tensor(*shape, element=element)}"
            f" {{\n^bb0({arguments}):\n{body}\nllm.yield %result : {element}\n}}"
        )

    def _visible(self, prefix):
        body = "%zero = arith.constant 0.0 : f32\n%result = arith.cmpf ogt, %a, %zero : f32"
        rows = self.lookup(f"{prefix}.visible", self.context)
        visible = self.elementwise([rows], [self.context], body, "i1")
        return f"visible({visible} : {tensor(self.context, element='i1')})"

    def bias(self, layer, prefix):
        if layer.bias_per_head:
            shape = [layer.heads, self.context]
            bias = self.heads(f"{prefix}.bias", *shape)
        else:
            shape = [self.context]
            bias = self.lookup(f"{prefix}.bias", *shape)
        if layer.bias != "f32":
            body = f"%result = arith.truncf %a : f32 to {layer.bias}"
            bias = self.elementwise([bias], shape, body, layer.bias)
        return f"bias({bias} : {tensor(*shape, element=layer.bias)})"

    def _sinks(self, layer, prefix):
        stored = f"!llm.weight<f32, {layer.heads}>"
        sinks = self.op(f'llm.weight "{prefix}.sinks" : {stored}')
        return f"sinks({sinks} : {stored})"

    def attention(self, layer, prefix):
        cache_type = (
            f"!llm.kv_cache<k = {layer.k}, v = {layer.v}, "
            f"heads = {layer.kv_heads}, dim = {layer.dim}>"
        )
        if not layer.shares_cache:
            keys = self.heads(f"{prefix}.k", layer.kv_heads, layer.dim)
            values = self.heads(f"{prefix}.v", layer.kv_heads, layer.dim)
            old = self.op(f"llm.cache : {cache_type}")
            self.cache = self.op(
                f"llm.append {old}, {keys}, {values}, %batch"
                f" : {cache_type}, {tensor(layer.kv_heads, layer.dim)}"
            )
        queries = self.heads(f"{prefix}.q", layer.heads, layer.dim)
        score = f"scale({layer.score_scale:.9e}), softcap({layer.softcap}), alibi({layer.alibi})"
        clauses = [f"mask(#llm.mask<{layer.mask}>)", f"score(#llm.score<{score}>)"]
        if "tensor" in layer.mask:
            clauses.append(self._visible(prefix))
        if layer.bias:
            clauses.append(self.bias(layer, prefix))
        if layer.sinks:
            clauses.append(self._sinks(layer, prefix))
        heads = tensor(layer.heads, layer.dim)
        result = self.op(
            f"llm.attention {queries}, {self.cache}, %batch {layer.positions} {' '.join(clauses)}"
            f" : {heads}, {cache_type}"
        )
        return self.op(f"llm.reshape {result} : {heads} -> {tensor(layer.heads * layer.dim)}")

    def finish(self, rows, width):
        outputs = f"tensor<?x{width}xf32, #llm.outputs>"
        logits = self.op(f"llm.output_rows {rows}, %batch : {tensor(width)} -> {outputs}")
        return "\n".join(
            [
                f"module attributes {{llm.context_length = {self.context}}} {{",
                f"func.func @decoder(%batch: !llm.batch) -> {outputs} {{",
                *self.lines,
                f"return {logits} : {outputs}",
                "}}\n",
            ]
        )

    def sum_of(self, layers):
        """The whole module. Layer i reads the tables `i.q`, `i.k` and so on."""
        width = layers[0].heads * layers[0].dim
        total = self.attention(layers[0], 0)
        for index, layer in enumerate(layers[1:], 1):
            inputs = [total, self.attention(layer, index)]
            total = self.elementwise(inputs, [width], "%result = arith.addf %a, %b : f32")
        return self.finish(total, width)
