// Branches, barriers, waits, modes, and the hints that change no value.
#include "simulator/instructions/Table.h"
#include "simulator/machine/Fault.h"
#include "simulator/machine/Wave.h"

namespace ingot::sim {
namespace {

/// Some immediates are printed by name, or without their sign.
unsigned takeImmediate(Binder &binder) {
  binder.ignoreRest();
  return bitField(binder.source.firstWord, 15, 0);
}

uint64_t nextAddress(const Binder &binder) { return binder.source.address + binder.source.bytes; }

template <class Condition>
Definition branchIf(Condition, bool readsVcc = false) {
  Handler execute = [](Wave &wave, const Instruction &instruction) {
    if (Condition{}(wave))
      wave.nextBlock = instruction.immediate;
  };
  return [=](Binder &binder) {
    binder.line.endsBlock = true;
    binder.line.branchTarget =
        nextAddress(binder) + 4 * static_cast<int16_t>(takeImmediate(binder));
    binder.emit({.execute = execute,
                 .sources = {readsVcc ? Operand::scalar(Vcc, binder.lanes() / 32) : Operand{}}});
  };
}

/// Jumps to the source and saves the next address, as far as the instruction has either operand.
void exchangeProgramCounter(Wave &wave, const Instruction &instruction) {
  uint64_t image = wave.program->imageAddress();
  if (instruction.sources[0].present())
    wave.nextBlock = wave.program->findBlock(wave.read64(instruction.sources[0]) - image);
  if (instruction.destination.present())
    wave.setScalarPair(instruction.destination.value, image + instruction.immediate);
}

Definition programCounter(bool saves, bool jumps) {
  return [=](Binder &binder) {
    binder.line.endsBlock = jumps;
    binder.emit({.execute = exchangeProgramCounter,
                 .destination = saves ? binder.takeDestination() : Operand{},
                 .sources = {jumps ? binder.takeSource(Type::Unsigned64) : Operand{}},
                 .immediate = static_cast<uint32_t>(nextAddress(binder))});
  };
}

Definition endingBlock(Handler execute) {
  return [execute](Binder &binder) {
    binder.ignoreRest();
    binder.line.endsBlock = true;
    binder.emit({.execute = execute});
  };
}

void defineBranches(Table &table) {
  table.define("s_branch", branchIf([](const Wave &) { return true; }));
  table.define("s_cbranch_scc0", branchIf([](const Wave &wave) { return !wave.scc; }));
  table.define("s_cbranch_scc1", branchIf([](const Wave &wave) { return wave.scc; }));
  table.define("s_cbranch_execz", branchIf([](const Wave &wave) { return wave.exec() == 0; }));
  table.define("s_cbranch_execnz", branchIf([](const Wave &wave) { return wave.exec() != 0; }));
  table.define("s_cbranch_vccz",
               branchIf([](const Wave &wave) { return wave.laneMask(Vcc) == 0; }, true));
  table.define("s_cbranch_vccnz",
               branchIf([](const Wave &wave) { return wave.laneMask(Vcc) != 0; }, true));
  table.define("s_getpc_b64", programCounter(/*saves=*/true, /*jumps=*/false));
  table.define("s_setpc_b64", programCounter(/*saves=*/false, /*jumps=*/true));
  table.define("s_swappc_b64", programCounter(/*saves=*/true, /*jumps=*/true));
  table.define("s_endpgm", endingBlock([](Wave &wave, const Instruction &) {
                 wave.state = Wave::State::Ended;
               }));
  // What follows a trap in compiled code talks to the trap handler, and is never reached.
  table.define("s_trap s_sethalt s_code_end s_sendmsg_rtn_b32",
               endingBlock([](Wave &, const Instruction &) { fault("the wave trapped"); }));
}

/// RDNA4 splits a barrier in two. Waves meet at the wait; the signal only has to come first.
Definition splitBarrier(Handler execute) {
  return [execute](Binder &binder) {
    if (binder.takeSource().value % 0x10000 != 0xffff)
      fault("the simulator implements only the workgroup's barrier, number -1");
    endingBlock(execute)(binder);
  };
}

void defineBarriers(Table &table) {
  table.define("s_barrier", endingBlock([](Wave &wave, const Instruction &) {
                 wave.state = Wave::State::AtBarrier;
               }));
  table.define("s_barrier_signal", splitBarrier([](Wave &wave, const Instruction &) {
                 if (std::exchange(wave.signalledBarrier, true))
                   fault("the wave signals the barrier twice without waiting for it");
               }));
  table.define("s_barrier_wait", splitBarrier([](Wave &wave, const Instruction &) {
                 if (!std::exchange(wave.signalledBarrier, false))
                   fault("barrier deadlock: the wave waits for a barrier it has not signalled");
                 wave.state = Wave::State::AtBarrier;
               }));
}

/// Waits until a queue is as short as a field of the immediate says.
struct WaitField {
  Queue queue;
  unsigned lowBit = 0;
};

Definition waitFor(const std::vector<WaitField> &fields) {
  return [fields](Binder &binder) {
    unsigned immediate = takeImmediate(binder);
    for (auto [queue, lowBit] : fields)
      binder.line.effects.waitUntil[queue] = bitField(immediate, lowBit + 5, lowBit);
  };
}

void defineWaits(Table &table) {
  table.define("s_waitcnt", [](Binder &binder) {
    auto &until = binder.line.effects.waitUntil;
    until[VectorQueue] = binder.takeInteger("vmcnt", WaitEffects::noWait);
    until[LdsQueue] = until[ScalarQueue] = binder.takeInteger("lgkmcnt", WaitEffects::noWait);
    binder.ignoreModifiers({"expcnt"});
  });
  table.define("s_waitcnt_vmcnt s_wait_loadcnt", waitFor({{VectorQueue}}));
  table.define("s_waitcnt_lgkmcnt", waitFor({{LdsQueue}, {ScalarQueue}}));
  table.define("s_wait_dscnt s_wait_storecnt_dscnt", waitFor({{LdsQueue}}));
  table.define("s_wait_kmcnt", waitFor({{ScalarQueue}}));
  table.define("s_wait_loadcnt_dscnt", waitFor({{VectorQueue, 8}, {LdsQueue}}));
}

/// Of the MODE register's fields, only the f32 denormal bits, 5:4, may change.
void setModeBits(Wave &wave, uint32_t mask, uint32_t value) {
  constexpr uint32_t keepF32Denormals = 0x30;
  constexpr uint32_t keepOtherDenormals = 0xc0;
  if (((value ^ keepOtherDenormals) & mask & ~keepF32Denormals) != 0)
    fault("the simulator implements no change of mode but that of f32 denormals");
  if (mask & keepF32Denormals) {
    wave.flushDenormals = (value & keepF32Denormals) == 0;
    setHostFlushesDenormals(wave.flushDenormals);
  }
}

void setMode(Wave &wave, const Instruction &instruction) {
  setModeBits(wave, instruction.immediate,
              wave.read32(instruction.sources[0]) << std::countr_zero(instruction.immediate));
}

Definition modeField(uint32_t mask) {
  return [mask](Binder &binder) {
    binder.emit({.execute = setMode, .sources = {binder.takeSource()}, .immediate = mask});
  };
}

void bindSetRegister(Binder &binder) {
  constexpr unsigned mode = 1;
  constexpr unsigned flatScratchLow = 20;
  constexpr unsigned flatScratchHigh = 21;
  binder.ignoreModifiers({"hwreg"});
  uint32_t field = binder.source.firstWord;
  unsigned number = bitField(field, 5, 0);
  if (number == mode)
    modeField(((uint64_t{2} << bitField(field, 15, 11)) - 1) << bitField(field, 10, 6))(binder);
  else if (number == flatScratchLow || number == flatScratchHigh)
    binder.ignoreRest();
  else
    fault("the simulator does not implement this hardware register");
}

} // namespace

void defineControl(Table &table) {
  defineBranches(table);
  defineBarriers(table);
  defineWaits(table);
  table.define("s_setreg_b32 s_setreg_imm32_b32", bindSetRegister);
  table.define("s_round_mode", modeField(0x0f));
  table.define("s_denorm_mode", modeField(0xf0));

  // Timing, scheduling and the release of registers; waits for stores; caches. What the last two
  // mean for races is in decode/Ordering.cpp.
  table.define("s_nop v_nop s_sleep s_setprio s_clause s_delay_alu s_wait_alu s_waitcnt_depctr "
               "s_inst_prefetch s_set_inst_prefetch_distance s_prefetch_inst_pc_rel s_sendmsg "
               "s_waitcnt_vscnt s_waitcnt_expcnt s_wait_storecnt s_wait_expcnt s_wait_samplecnt "
               "s_wait_bvhcnt s_icache_inv s_dcache_inv s_dcache_wb s_gl1_inv buffer_gl0_inv "
               "buffer_gl1_inv global_wb",
               [](Binder &binder) { binder.ignoreRest(); });
  // These take a place in the queue of vector memory operations.
  table.define("buffer_wbinvl1 buffer_wbinvl1_vol buffer_wbl2 buffer_invl2 buffer_inv global_inv",
               [](Binder &binder) {
                 binder.ignoreRest();
                 binder.line.effects.queues.set(VectorQueue);
               });
}

} // namespace ingot::sim
