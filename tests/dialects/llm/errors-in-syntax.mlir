// A case for each rule of the attributes and types.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{unknown mask term 'sliding'; the terms are full, causal}}
#mask = #llm.mask<sliding(4)>

// -----

// expected-error @+1 {{window(n) needs n from 1 to 536870912, but n is 0}}
#mask = #llm.mask<window(0)>

// -----

// expected-error @+1 {{chunked(n) needs n from 1 to 536870912, but n is 0}}
#mask = #llm.mask<chunked(0)>

// -----

// expected-error @+1 {{ahead(n) needs n from 0 to 536870912, but n is -1}}
#mask = #llm.mask<ahead(-1)>

// -----

// expected-error @+1 {{first(n) needs n from 1 to 536870912, but n is 536870913}}
#mask = #llm.mask<first(536870913)>

// -----

// expected-error @+1 {{or(...) needs at least one term}}
#mask = #llm.mask<or()>

// -----

// expected-error @+1 {{a mask may nest at most 32 deep}}
#mask = #llm.mask<or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(or(full))))))))))))))))))))))))))))))))>

// -----

// expected-error @+1 {{unexpected 'scale'; the score changes are scale, softcap and alibi, once each and in that order}}
#score = #llm.score<softcap(30), scale(2)>

// -----

// expected-error @+1 {{expected a number}}
#score = #llm.score<scale(true)>

// -----

// expected-error @+1 {{the scale must be finite}}
#score = #llm.score<scale(1.0e39)>

// -----

// expected-error @+1 {{softcap and alibi must be finite and not negative}}
#score = #llm.score<softcap(-30)>

// -----

// expected-error @+1 {{softcap and alibi must be finite and not negative}}
#score = #llm.score<alibi(1.0e39)>

// -----

// expected-error @+1 {{unknown weight format 'q3'}}
!weight = !llm.weight<q3, 64>

// -----

// expected-error @+1 {{a weight has rank 1 to 3, but this has rank 4}}
!weight = !llm.weight<f16, 2x2x2x2>

// -----

// expected-error @+1 {{each axis of a weight must have 1 to 16777216 elements}}
!weight = !llm.weight<f16, 2x0>

// -----

// expected-error @+1 {{each axis of a weight must have 1 to 16777216 elements}}
!weight = !llm.weight<f16, 16777217>

// -----

// expected-error @+1 {{q4_0 has blocks of 32, but a row has 48 elements}}
!weight = !llm.weight<q4_0, 64x48>

// -----

// expected-error @+1 {{a cache needs 1 to 16777216 elements for each token}}
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 0>

// -----

// expected-error @+1 {{a cache needs 1 to 16777216 elements for each token}}
!kv = !llm.kv_cache<k = f16, v = f16, heads = 4294967296, dim = 4294967296>

// -----

// expected-error @+1 {{cache format q5_1 has blocks of 32, but the head size is 80; use f16, bf16 or fp8}}
!kv = !llm.kv_cache<k = fp8, v = q5_1, heads = 2, dim = 80>

// -----

// expected-error @+1 {{llm.context_length must be an integer from 1 to 536870912}}
module attributes {llm.context_length = 0} {}

// -----

// expected-error @+1 {{llm.context_length must be an integer from 1 to 536870912}}
module attributes {llm.context_length = "64"} {}

// -----

// expected-error @+1 {{llm.source must be a string}}
module attributes {llm.source = 1} {}

// -----

// expected-error @+1 {{unknown attribute llm.contextlength}}
module attributes {llm.contextlength = 64} {}
