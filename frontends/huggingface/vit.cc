// The Vision Transformer, as Transformers' ViTForImageClassification computes it.

#include "frontends/huggingface/encoder_heads.h"
#include "frontends/huggingface/encoders.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

constexpr std::array kTasks = {Task{"classification", "ViTForImageClassification"}};

struct Vit {
  explicit Vit(Config& config) : encoder(config, {}), embeddings(config, encoder.stddev) {
    encoder.head_size = config.count("head_dim", encoder.head_size);
  }

  /// Returns the last state of each image's class token.
  graph::Tensor encode(ModelBuilder& m, int64_t batch) const {
    auto scope = m.module("vit");
    Sequences x = embeddings.embed(m, encoder, embeddings.projectPatches(m, encoder, batch));
    x = encoder.run(m, x);
    return encoder.finalNorm(m, x.with(x.at(0))).states;
  }

  Encoder encoder;
  ImageEmbeddings embeddings;
};

}  // namespace

absl::StatusOr<Model> buildVit(mlir::MLIRContext& context, Config& config,
                               const ModelOptions& options) {
  RETURN_IF_ERROR(chooseTask(config, options, kTasks, "ViTModel").status());
  Vit vit(config);
  Classifier classifier(config, options);
  RETURN_IF_ERROR(config.status());

  ModelBuilder m(context, options, "vit.", kEncoderLoraTargets);
  graph::Tensor x = vit.encode(m, options.batch.value_or(1));
  ASSIGN_OR_RETURN(Model model,
                   m.finish(classifier.loss(m, x, vit.encoder.stddev), classifier.objective()));
  if (options.seq) {
    model.notices.push_back(
        absl::StrFormat("--seq is ignored: each image is %d patches.", vit.embeddings.patches()));
  }
  return model;
}

}  // namespace reprise::huggingface
