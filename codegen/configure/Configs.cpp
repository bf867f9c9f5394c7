#include "codegen/configure/Configs.h"

using namespace mlir;

namespace ingot::kernel {

void setConfig(Operation *op, StringRef variant, StringRef kernel, ConfigAttr config) {
  NamedAttrList variants(op->getAttrOfType<DictionaryAttr>(configsAttribute));
  NamedAttrList kernels(cast_if_present<DictionaryAttr>(variants.get(variant)));
  kernels.set(kernel, config);
  variants.set(variant, kernels.getDictionary(op->getContext()));
  op->setAttr(configsAttribute, variants.getDictionary(op->getContext()));
}

ConfigAttr findConfig(Operation *op, StringRef variant, StringRef kernel) {
  auto variants = op->getAttrOfType<DictionaryAttr>(configsAttribute);
  auto kernels = variants ? variants.getAs<DictionaryAttr>(variant) : DictionaryAttr();
  return kernels ? kernels.getAs<ConfigAttr>(kernel) : ConfigAttr();
}

Type floatActivations(Type activations) {
  return activations.isInteger() ? Float16Type::get(activations.getContext()) : activations;
}

WeightType multipliedAs(WeightType weight, Type activations) {
  if (isQuantized(weight))
    return weight;
  return activations.isBF16() ? WeightType::BF16 : WeightType::F16;
}

ProductLayout::ProductLayout(Attribute shape, int64_t width, int64_t firstGroup, bool inParts) {
  auto take = [&](auto layout) {
    type = layout;
    name = layout.getMnemonic();
    waves = layout.getWaves();
    groups = layout.getGroups();
    return layout;
  };
  MLIRContext *context = shape.getContext();
  if (auto matVec = dyn_cast<MatVecShapeAttr>(shape)) {
    take(MatVecType::get(context, width, firstGroup, matVec.getWaves(), matVec.getRows(),
                         matVec.getNonTemporal()));
  } else if (auto thin = dyn_cast<ThinShapeAttr>(shape)) {
    parts = inParts ? thin.getParts() : 1;
    tokens = take(ThinType::get(context, width, firstGroup, thin.getWaves(), thin.getTokenTiles(),
                                thin.getStep(), thin.getLoadsAhead(), parts))
                 .getTokens();
  } else {
    auto matMul = cast<MatMulShapeAttr>(shape);
    tokens = take(MatMulType::get(context, width, firstGroup, matMul.getWaves(), matMul.getTiles(),
                                  matMul.getTokenTiles(), matMul.getStep(), matMul.getSplits()))
                 .getTokens();
  }
}

} // namespace ingot::kernel
