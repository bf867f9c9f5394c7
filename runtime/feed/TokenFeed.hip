// The kernels that put one step's picks into the rows of the next, and that compare a round's picks
// with its drafts. They are also built as CUDA.
#include "artifact/Draws.h"
#include "artifact/TokenRow.h"
#include "runtime/feed/FeedArguments.h"
#include "runtime/replay/ReplayStamp.h"

#define DEVICE static __attribute__((device, always_inline))

using namespace ingot;

#ifdef __NVPTX__
#define KERNEL extern "C" __attribute__((global, launch_bounds(feed::threads))) void

DEVICE unsigned threadInGrid() {
  return __nvvm_read_ptx_sreg_ctaid_x() * feed::threads + __nvvm_read_ptx_sreg_tid_x();
}
#else
#define KERNEL                                                                                     \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, feed::threads))) void

DEVICE unsigned threadInGrid() {
  return __builtin_amdgcn_workgroup_id_x() * feed::threads + __builtin_amdgcn_workitem_id_x();
}
#endif

/// The first cast tells the compiler that the address is in global memory.
template <class T>
DEVICE T *arrayAt(unsigned long long address) {
  return (T *)reinterpret_cast<__attribute__((address_space(1))) T *>(address);
}

/// Changes a word of the rows, and with it what the check of a replay expects there.
DEVICE void rewrite(const feed::Arguments &given, int &word, int value) {
  if (given.stamp != 0) {
    replay::Stamp &stamp = *arrayAt<replay::Stamp>(given.stamp);
    unsigned index = &word - arrayAt<int>(given.rows), place = index % stamp.pieceWords;
    replay::Piece &piece = stamp.pieces[index / stamp.pieceWords];
    __scoped_atomic_fetch_add(&piece.digest,
                              replay::digestTerm(place, value) - replay::digestTerm(place, word),
                              __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  }
  word = value;
}

// NOLINTBEGIN(readability-identifier-naming): kernels are named as the compiler names its own.
KERNEL ingot_feed_tokens(feed::Arguments given) {
  unsigned index = given.firstRow + threadInGrid();
  if (index >= given.rowCount)
    return;
  batch::TokenRow &row = arrayAt<batch::TokenRow>(given.rows)[index];
  if (row.token >= 0)
    return;
  // The host will end a sequence that has no token, but until then its row must index no further
  // than the embeddings reach.
  sampling::Pick pick = arrayAt<sampling::Pick>(given.picks)[~row.token];
  unsigned token = pick.token;
  if (pick.nonFinite != 0 || token >= given.choices)
    token = 0;
  rewrite(given, row.token, static_cast<int>(token));

  bool isEnd = false;
#pragma unroll
  for (unsigned endToken : given.endTokens)
    isEnd |= token == endToken;
  if (isEnd)
    rewrite(given, row.position, batch::paddingPosition);
}

/// A thread for each sequence.
KERNEL ingot_feed_verdicts(feed::Judging given) {
  unsigned sequence = threadInGrid();
  if (sequence >= given.sequences)
    return;
  int first = arrayAt<int>(given.starts)[sequence], end = arrayAt<int>(given.starts)[sequence + 1];
  sampling::Pick *picks = arrayAt<sampling::Pick>(given.picks);
  int row = given.keepsAll != 0 ? end : first + 1;
  // A row that has a draw follows one that has.
  for (; row < end && arrayAt<sampling::Draw>(given.draws)[row].row >= 0; ++row) {
    sampling::Pick pick = picks[row - 1];
    bool goesOn =
        pick.nonFinite == 0 && pick.token == arrayAt<batch::TokenRow>(given.rows)[row].token;
#pragma unroll
    for (unsigned index = 0; index < feed::maxEndTokens; ++index)
      goesOn &= pick.token != arrayAt<int>(given.endTokens)[index];
    if (!goesOn)
      break;
  }
  if (row < end)
    picks[row].token = feed::refusedToken;
  arrayAt<int>(given.kept)[sequence] = row - first;
}
// NOLINTEND(readability-identifier-naming)
