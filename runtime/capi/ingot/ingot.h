// libingot: runs a compiled model in your own process. Valid as C99 and as C++.
//
// Errors. A function that can fail returns a status, and ingot_last_error() says why. On failure
// its results are NULL or 0. No exception leaves the library.
//
// Threads. Any thread may call any function, and several may use one handle at once. A handle must
// not be freed while another call uses it. Handles do not survive fork().
//
// Memory. The library copies what it is given before it returns. Handles may be freed in any order,
// and each function that frees accepts NULL.
//
// Versions. Within libingot.so.1, functions and enumerators are only added, and only the option
// structs grow, at their ends. Fill those with their _init function, then change what you need.
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C.

/// Rises by one with each release that adds to this header.
#define INGOT_API_VERSION 2

/// The INGOT_API_VERSION of the library that is loaded.
uint32_t ingot_api_version(void);
/// The release, such as "0.1.0".
const char *ingot_version(void);

typedef enum ingot_status {
  INGOT_OK = 0,
  /// An argument is wrong, or the model lacks what the call needs.
  INGOT_INVALID_ARGUMENT = 1,
  /// The file is missing, is damaged, is of another version, or does not fit the device.
  INGOT_CANNOT_LOAD = 2,
  /// No device runs the artifact, or the device has failed.
  INGOT_DEVICE_ERROR = 3,
  /// The prompt does not fit the context or the KV cache.
  INGOT_TOO_LONG = 4,
  INGOT_QUEUE_FULL = 5,
  /// Nothing came in time. The request goes on.
  INGOT_TIMEOUT = 6,
  /// The request ended without a whole reply, as when the logits are not finite.
  INGOT_REQUEST_FAILED = 7,
  /// Of the host.
  INGOT_OUT_OF_MEMORY = 8,
  INGOT_INTERNAL_ERROR = 9
} ingot_status;

/// The message of this thread's latest failure, valid until its next one. Never NULL.
const char *ingot_last_error(void);

/// Frees tokens or text that the library returned.
void ingot_free(void *memory);

//===--- Loading ----------------------------------------------------------------------------===//

typedef struct ingot_model ingot_model;

typedef struct ingot_load_options {
  size_t struct_size;
  /// As `--device`: "auto", "0,1", "sim". NULL stands for INGOT_DEVICE, or else "auto".
  const char *device;
  /// The most sequences in a step (-np).
  int64_t sequences;
  /// The most prompt tokens in a step (-ub).
  int64_t step_tokens;
  /// The size of the KV cache (--kv-tokens). 0 sizes it from `sequences` and the context.
  int64_t kv_tokens;
  /// The most requests that may wait beyond `sequences`.
  int64_t queue_limit;
  /// If not 0, a reply does not depend on other requests.
  int32_t deterministic;
  /// If 0, steps are not replayed as graphs.
  int32_t use_graph;
} ingot_load_options;

/// Sets the defaults. `size` is sizeof(*options).
void ingot_load_options_init(ingot_load_options *options, size_t size);

/// Checks an artifact and puts it on a device. `options` may be NULL. The file stays mapped, so it
/// may be replaced or removed while the model lives, but not written to.
ingot_status ingot_load(const char *path, const ingot_load_options *options, ingot_model **model);
/// Cancels the model's unfinished requests, and waits for the step under way.
void ingot_model_free(ingot_model *model);

/// The most tokens of a prompt and its reply together; 0 for a plain graph.
int64_t ingot_longest_sequence(const ingot_model *model);

//===--- Text -------------------------------------------------------------------------------===//

enum {
  /// Adds the tokens that the model expects around a text, such as BOS.
  INGOT_ADD_SPECIAL = 1,
  /// Reads the spelling of a control token, such as "<|im_end|>", as that token.
  INGOT_PARSE_SPECIAL = 2
};

/// `flags` are those above. Free `*tokens` with ingot_free.
ingot_status ingot_tokenize(const ingot_model *model, const char *text, size_t length,
                            uint32_t flags, uint32_t **tokens, size_t *count);

/// `*text` is UTF-8 with a final NUL, and control tokens are spelled out. Free it with ingot_free.
/// `length` may be NULL.
ingot_status ingot_detokenize(const ingot_model *model, const uint32_t *tokens, size_t count,
                              char **text, size_t *length);

typedef struct ingot_message {
  const char *role;
  const char *content;
} ingot_message;

/// Makes the prompt for the assistant's reply. The spelling of a control token in a message stays
/// plain text. Free `*tokens` with ingot_free.
ingot_status ingot_apply_chat_template(const ingot_model *model, const ingot_message *messages,
                                       size_t message_count, uint32_t **tokens, size_t *count);

//===--- Generating -------------------------------------------------------------------------===//

typedef struct ingot_request ingot_request;

/// The prompt's tokens from `begin` to `end` - 1 see each other.
typedef struct ingot_span {
  int64_t begin;
  int64_t end;
} ingot_span;

/// In `top_k`, `temperature`, `top_p`, `min_p` and `repetition_penalty`, where it is the default:
/// what the model recommends, or else what `ingot run` takes.
enum { INGOT_MODEL_DEFAULT = -1 };

typedef struct ingot_request_options {
  size_t struct_size;
  /// -1 lets the reply fill the context, and 0 only reads the prompt.
  int64_t max_tokens;
  /// -1 takes a random one.
  int64_t seed;
  /// 0 keeps every token.
  int64_t top_k;
  /// 0 picks the most likely token.
  float temperature;
  float top_p;
  float min_p;
  float repetition_penalty;
  float frequency_penalty;
  float presence_penalty;
  /// If not 0, the model's end tokens do not end the reply.
  int32_t ignore_eos;
  /// Set it for a chat reply: the space that some tokenizers put before a text is then dropped.
  int32_t starts_text;
  /// In order. The model's mask must have a `spans` term.
  const ingot_span *spans;
  size_t span_count;
} ingot_request_options;

/// Sets the defaults. `size` is sizeof(*options).
void ingot_request_options_init(ingot_request_options *options, size_t size);

/// Queues a prompt and returns at once. A model's requests are batched together, and each runs on
/// whether or not it is read. `options` may be NULL.
ingot_status ingot_submit(ingot_model *model, const uint32_t *prompt, size_t count,
                          const ingot_request_options *options, ingot_request **request);

typedef enum ingot_event_kind {
  INGOT_TOKEN = 0,
  /// The model chose an end token, which is no part of the reply.
  INGOT_FINISHED_END = 1,
  /// The reply reached `max_tokens`, or filled the context.
  INGOT_FINISHED_LENGTH = 2,
  INGOT_FINISHED_CANCELLED = 3
} ingot_event_kind;

typedef struct ingot_event {
  ingot_event_kind kind;
  /// Set if `kind` is INGOT_TOKEN.
  uint32_t token;
  /// Whole UTF-8 characters and a final NUL, valid until the request is next read or freed. It is
  /// empty if the model has no tokenizer, and the last event may have text too.
  const char *text;
  size_t text_length;
} ingot_event;

/// Waits for the request's next event, for ever if `timeout_ms` is negative. One thread at a time
/// may read a request. Once it has finished or failed, every further call says so again.
ingot_status ingot_next(ingot_request *request, int32_t timeout_ms, ingot_event *event);

/// Returns at once, and the request ends after the step under way. Its tokens can still be read.
void ingot_cancel(ingot_request *request);
/// Cancels it too.
void ingot_request_free(ingot_request *request);

//===--- Plain graphs -----------------------------------------------------------------------===//

enum {
  INGOT_FLOAT32 = 0,
  INGOT_FLOAT16 = 1,
  INGOT_BFLOAT16 = 2,
  INGOT_BOOL = 3,
  INGOT_INT8 = 4,
  INGOT_INT16 = 5,
  INGOT_INT32 = 6,
  INGOT_INT64 = 7,
  INGOT_UINT8 = 8,
  INGOT_UINT16 = 9,
  INGOT_UINT32 = 10,
  INGOT_UINT64 = 11
};

/// Row-major elements in the host's memory.
typedef struct ingot_tensor {
  const char *name;
  /// One of the types above.
  int32_t type;
  size_t rank;
  const int64_t *shape;
  const void *data;
  size_t bytes;
} ingot_tensor;

/// The graph's input number `index`, or NULL past the last. It has no data, and a size that may
/// vary is -1. It lives as long as the model.
const ingot_tensor *ingot_graph_input(const ingot_model *model, size_t index);

typedef struct ingot_outputs ingot_outputs;

/// Takes exactly the graph's inputs, in any order, and waits. Calls on one model take turns.
ingot_status ingot_run_graph(ingot_model *model, const ingot_tensor *inputs, size_t count,
                             ingot_outputs **outputs);
/// The graph's output number `index`, or NULL past the last. It lives as long as `outputs`.
const ingot_tensor *ingot_output(const ingot_outputs *outputs, size_t index);
void ingot_outputs_free(ingot_outputs *outputs);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
