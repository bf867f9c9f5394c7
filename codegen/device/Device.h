// The whole device library, for tools that check it. Emitted source has only what its ops name.
#pragma once

#include "codegen/device/DeltaCarry.h"
#include "codegen/device/DeltaPrepare.h"
#include "codegen/device/DeltaRounds.h"
#include "codegen/device/DenseProduct.h"
#include "codegen/device/Experts.h"
#include "codegen/device/GatherColumns.h"
#include "codegen/device/MatMulEpilogue.h"
#include "codegen/device/MatVec.h"
#include "codegen/device/MixProducts.h"
#include "codegen/device/PagedSource.h"
#include "codegen/device/Remembered.h"
#include "codegen/device/Router.h"
#include "codegen/device/Sampling.h"
#include "codegen/device/Shares.h"
#include "codegen/device/TensorSource.h"
#include "codegen/device/ThinMatMul.h"
