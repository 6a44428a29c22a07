// BERT, as Transformers' BertForMaskedLM and BertForSequenceClassification compute it.

#include "dialects/graph/decompositions.h"
#include "frontends/huggingface/encoder_heads.h"
#include "frontends/huggingface/encoders.h"
#include "runtime/format/settings.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

using graph::Tensor;

constexpr std::array kTasks = {Task{"masked-lm", "BertForMaskedLM"},
                               Task{"classification", "BertForSequenceClassification"}};

struct Bert {
  explicit Bert(Config& config)
      : encoder(config, {.normalizes_first = false, .dropout = 0.1}),
        embeddings(config),
        classifier_dropout(config.rate("classifier_dropout", encoder.dropout)),
        ties_embeddings(config.flag("tie_word_embeddings", true)) {}

  Sequences encode(ModelBuilder& m, int64_t batch, int64_t seq) const {
    Tensor ids = m.indexes(format::kTokenInput, {batch, seq});
    TextLayout layout(m, batch, seq);
    auto scope = m.module("bert");
    return encoder.run(m, embeddings.embed(m, encoder, ids, layout));
  }

  Tensor maskedTokenLoss(ModelBuilder& m, const Sequences& x, const ChosenTask& task) const {
    TokenHead head{.encoder = encoder,
                   .classes = embeddings.vocabulary,
                   .ties_bias = ties_embeddings,
                   .bias_names = {"bias", "decoder.bias"},
                   .predicts = true};
    if (ties_embeddings) {
      auto scope = m.module("bert");
      head.tied_weight = embeddings.wordTable(m, encoder);
    }
    Tensor labels = labelInput(m, format::kLabelInput, {x.batch, x.length()}, head.classes);
    auto scope = task.head(m, "cls.predictions");
    return meanOverLabels(head.losses(m, x.states, labels), labels);
  }

  Tensor pool(ModelBuilder& m, const Sequences& x) const {
    // A masked language model is saved without it.
    auto scope = m.freshModule("bert.pooler");
    return m.dropout(encoder.pool(m, x), classifier_dropout);
  }

  Encoder encoder;
  TextEmbeddings embeddings;
  double classifier_dropout;
  bool ties_embeddings;
};

}  // namespace

absl::StatusOr<Model> buildBert(mlir::MLIRContext& context, Config& config,
                                const ModelOptions& options) {
  ASSIGN_OR_RETURN(ChosenTask task, chooseTask(config, options, kTasks, "BertModel"));
  Bert bert(config);
  std::optional<Classifier> classifier;
  if (task.name == "classification") classifier.emplace(config, options);
  RETURN_IF_ERROR(config.status());
  ASSIGN_OR_RETURN(int64_t seq,
                   bert.embeddings.chooseSeq(config, options, bert.embeddings.positions));

  ModelBuilder m(context, options, "bert.", kEncoderLoraTargets);
  Sequences x = bert.encode(m, options.batch.value_or(1), seq);
  if (!classifier)
    return m.finish(bert.maskedTokenLoss(m, x, task), schema::Objective::MaskedToken);
  return m.finish(classifier->loss(m, bert.pool(m, x), bert.encoder.stddev),
                  classifier->objective());
}

}  // namespace reprise::huggingface
