// FLAVA, as Transformers' FlavaForPreTraining computes it, given the codes of the image patches.

#include <nlohmann/json.hpp>

#include "llvm/ADT/StringSet.h"

#include "dialects/graph/decompositions.h"
#include "frontends/huggingface/encoder_heads.h"
#include "frontends/huggingface/encoders.h"
#include "runtime/format/settings.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

using namespace graph;

constexpr StringRef kArchitecture = "FlavaForPreTraining";
constexpr StringRef kPairs = "image-text";
constexpr StringRef kTextAlone = "masked-lm";
constexpr StringRef kImagesAlone = "masked-image";
constexpr std::array kTasks = {Task{kPairs, kArchitecture}, Task{kTextAlone, kArchitecture},
                               Task{kImagesAlone, kArchitecture}};

constexpr int64_t kCaptionTokens = 77;
/// About log(100).
constexpr double kMaxLogitScale = 4.6052;

/// Old configs have each part twice, and then the one named "_dict" wins.
Config readPart(Config& config, const std::string& key) {
  return config.section(config.isSet(key + "_dict") ? key + "_dict" : key);
}

struct LossWeights {
  double text;
  double image;
  double matching;
  double multimodal_text;
  double multimodal_image;
  double contrastive;
};

/// The losses of the kinds of data that the task lacks weigh 0.
LossWeights readWeights(Config& config, StringRef task) {
  auto weight = [&](StringRef needs, const char* key) {
    return task == needs ? config.number(key, 1) : 0;
  };
  return {.text = weight(kTextAlone, "mlm_weight"),
          .image = weight(kImagesAlone, "mim_weight"),
          .matching = weight(kPairs, "itm_weight"),
          .multimodal_text = weight(kPairs, "mmm_text_weight"),
          .multimodal_image = weight(kPairs, "mmm_image_weight"),
          .contrastive = weight(kPairs, "global_contrastive_weight")};
}

struct Flava {
  Flava(Config& config, ChosenTask task)
      : Flava(config, task, readPart(config, "image_config"), readPart(config, "text_config"),
              readPart(config, "multimodal_config")) {}

  Flava(Config& config, ChosenTask task, Config image_config, Config text_config,
        Config multimodal_config)
      : task(task),
        image(image_config, {}),
        text(text_config, {}),
        multimodal(multimodal_config, {.layers = 6}),
        image_embeddings(image_config, /*stddev=*/0),
        text_embeddings(text_config),
        codes(image_config.count("vocab_size", 8192)),
        projection_width(config.count("projection_dim", 768)),
        logit_scale(config.number("logit_scale_init_value", 2.6592)),
        stddev(config.number("initializer_range", 0.02)),
        ties_biases(config.flag("tie_word_embeddings", true)),
        weights(readWeights(config, task.name)) {
    if (image.width != multimodal.width || text.width != multimodal.width) {
      multimodal_config.refuse(
          "hidden_size", absl::StrFormat("but the pretraining heads need one width for all three "
                                         "encoders; the image's is %d and the text's %d",
                                         image.width, text.width));
    }
    if (!image_config.flag("mask_token", true)) {
      image_config.refuse("mask_token", "but pretraining puts that token in place of patches");
    }
    if (!multimodal_config.flag("use_cls_token", true)) {
      multimodal_config.refuse("use_cls_token", "but pretraining matches pairs by that token");
    }
    if (config.integer("ce_ignore_index", format::kIgnoredLabel, INT32_MIN) !=
        format::kIgnoredLabel) {
      config.refuse("ce_ignore_index", "but only -100 is supported; mark ignored labels with that");
    }
  }

  ChosenTask task;
  Encoder image;
  Encoder text;
  Encoder multimodal;
  ImageEmbeddings image_embeddings;
  TextEmbeddings text_embeddings;
  int64_t codes;
  int64_t projection_width;
  double logit_scale;
  double stddev;
  bool ties_biases;
  LossWeights weights;
};

/// An encoder's last states, for an input as it is and as it is masked.
struct Encoded {
  Sequences plain;
  Sequences masked;
  /// From before the final norm, as the multimodal encoder reads them.
  Sequences raw_masked;
};

/// Writes every loss, whatever the task, so that every weight is loaded and saved. What the sum
/// leaves out is dead code.
class Pretraining {
 public:
  Pretraining(const Flava& flava, ModelBuilder& m, int64_t batch, int64_t seq, int64_t data_ranks)
      : flava_(flava), m_(m), batch_(batch), seq_(seq), data_ranks_(data_ranks) {}

  /// Null if every loss weighs 0.
  Tensor loss();

 private:
  void runLayers(const Encoder& encoder, llvm::MutableArrayRef<Sequences> passes, bool is_needed);
  Sequences finish(const Encoder& encoder, const Sequences& x);
  Encoded encode(const Encoder& encoder, const Sequences& plain, const Sequences& masked,
                 bool is_needed);
  Encoded encodeImage(Tensor hidden);
  Encoded encodeText(Tensor ids, Tensor masked_ids, const TextLayout& layout);
  Sequences encodeBoth(const Sequences& image, const Sequences& text);

  Tensor tokenLosses(StringRef head, const Encoder& encoder, int64_t classes, Tensor x,
                     Tensor labels);
  Tensor matchingLoss(const Sequences& both, Tensor labels);
  Tensor contrastiveLoss(const Sequences& image, const Sequences& text);
  Tensor meanOverMatches(Tensor losses, Tensor labels);

  const Flava& flava_;
  ModelBuilder& m_;
  int64_t batch_;
  int64_t seq_;
  int64_t data_ranks_;
  /// The layers that have run so far, by which checkpointing policies count.
  int64_t layers_ = 0;
  /// Which rows are true pairs; null if that is not asked.
  Tensor is_match_;
};

/// The passes take each layer together. If one ran after the other, the whole encoder's gradients
/// would wait unsharded between their backward passes, and so would its gathered weights.
void Pretraining::runLayers(const Encoder& encoder, llvm::MutableArrayRef<Sequences> passes,
                            bool is_needed) {
  for (int64_t layer = 0; layer < encoder.layers; ++layer) {
    for (Sequences& x : passes) x = encoder.runLayer(m_, x, layer, layers_);
  }
  if (is_needed) layers_ += encoder.layers;
}

Sequences Pretraining::finish(const Encoder& encoder, const Sequences& x) {
  Sequences normalized = encoder.finalNorm(m_, x);
  // No loss uses this pooler, but checkpoints have its weights.
  auto scope = m_.module("pooler");
  encoder.pool(m_, normalized);
  return normalized;
}

Encoded Pretraining::encode(const Encoder& encoder, const Sequences& plain, const Sequences& masked,
                            bool is_needed) {
  std::array passes = {plain, masked};
  runLayers(encoder, passes, is_needed);
  return {.plain = finish(encoder, passes[0]),
          .masked = finish(encoder, passes[1]),
          .raw_masked = passes[1]};
}

Encoded Pretraining::encodeImage(Tensor hidden) {
  auto scope = m_.module("flava.image_model");
  const Encoder& encoder = flava_.image;
  const ImageEmbeddings& embeddings = flava_.image_embeddings;
  Tensor patches = embeddings.projectPatches(m_, encoder, batch_);
  Sequences plain = embeddings.embed(m_, encoder, patches);
  Sequences masked = embeddings.embed(m_, encoder, embeddings.hide(m_, patches, hidden));
  return encode(encoder, plain, masked, flava_.task.name != kTextAlone);
}

Encoded Pretraining::encodeText(Tensor ids, Tensor masked_ids, const TextLayout& layout) {
  auto scope = m_.module("flava.text_model");
  const Encoder& encoder = flava_.text;
  Sequences plain = flava_.text_embeddings.embed(m_, encoder, ids, layout);
  Sequences masked = flava_.text_embeddings.embed(m_, encoder, masked_ids, layout);
  return encode(encoder, plain, masked, flava_.task.name != kImagesAlone);
}

Sequences Pretraining::encodeBoth(const Sequences& image, const Sequences& text) {
  int64_t width = flava_.multimodal.width;
  auto outer = m_.module("flava");
  m_.role("embedding");
  auto project = [&](StringRef name, const Sequences& x) {
    return x.with(m_.linear(name, x.states, {.outputs = width, .stddev = flava_.stddev})).byRow();
  };
  Tensor patches = project("image_to_mm_projection", image);
  Tensor tokens = project("text_to_mm_projection", text);

  auto inner = m_.module("multimodal_model");
  Tensor x = concat({learnedToken(m_, "cls_token", {batch_, 1, width}, 0), patches, tokens}, 1);
  Tensor before_text =
      m_.graph().constant(text.visible.type().clone({batch_, 1 + image.length()}), 1);
  Sequences both{.states = reshape(x, {batch_ * x.shape()[1], width}),
                 .batch = batch_,
                 .visible = concat({before_text, text.visible}, 1)};
  runLayers(flava_.multimodal, both, flava_.task.name == kPairs);
  return finish(flava_.multimodal, both);
}

Tensor Pretraining::tokenLosses(StringRef head, const Encoder& encoder, int64_t classes, Tensor x,
                                Tensor labels) {
  auto scope = flava_.task.head(m_, head);
  return TokenHead{.encoder = encoder,
                   .classes = classes,
                   .ties_bias = flava_.ties_biases,
                   .bias_names = {"decoder.bias", "bias"}}
      .losses(m_, x, labels);
}

Tensor Pretraining::matchingLoss(const Sequences& both, Tensor labels) {
  auto scope = flava_.task.head(m_, "itm_head");
  Tensor x = [&] {
    auto pooler = m_.module("pooler");
    return flava_.multimodal.pool(m_, both);
  }();
  m_.role("loss");
  Tensor logits = m_.linear("seq_relationship", x, {.outputs = 2, .stddev = flava_.stddev});
  return meanOverLabels(CrossEntropy(logits, labels).losses(), labels);
}

Tensor Pretraining::contrastiveLoss(const Sequences& image, const Sequences& text) {
  auto scope = m_.module("flava");
  m_.role("loss");
  auto direction = [&](StringRef name, const Sequences& sequences) {
    Tensor x = m_.linear(name, sequences.at(0),
                         {.outputs = flava_.projection_width, .stddev = flava_.stddev});
    return x / alongRows(sqrt(maximum(rowSum(x * x), 1e-24)), x);
  };
  Tensor images = direction("image_projection", image);
  Tensor texts = direction("text_projection", text);
  Tensor scale = m_.filledParameter("logit_scale", {}, flava_.logit_scale);
  Tensor factor = exp(minimum(kMaxLogitScale, maximum(0, scale)));

  // Each row is told from those of all ranks.
  Builder& b = m_.graph();
  Tensor first_row = b.make<RankOp>(b.integers({}), Group::Data) * static_cast<double>(batch_);
  Tensor own_row = b.iota({batch_}, 0) + first_row;
  auto losses = [&](Tensor own, Tensor others) {
    Tensor all = b.make<AllGatherOp>(b.floats({batch_ * data_ranks_, flava_.projection_width}),
                                     others, Group::Data);
    return CrossEntropy(matmul(own, transpose(all)) * factor, own_row).losses();
  };
  Tensor of_images = losses(images, texts);
  Tensor of_texts = losses(texts, images);
  return meanOverMatches((of_images + of_texts) * 0.5, own_row);
}

/// The mean over the labels of true pairs, or over all labels if the step has no such pair.
Tensor Pretraining::meanOverMatches(Tensor losses, Tensor labels) {
  if (!is_match_) return meanOverLabels(losses, labels);
  // Both means are computed, since a total must follow from the inputs, not from another total.
  Tensor counts = alongRows(is_match_, labels);
  Tensor of_matches =
      meanOverLabels(select(counts, losses, 0), select(counts, labels, format::kIgnoredLabel));
  Tensor of_all = meanOverLabels(losses, labels);
  Tensor matches = stepTotal(sumAll(toFloats(is_match_)));
  return select(compare(Comparison::Greater, matches, 0), of_matches, of_all);
}

Tensor Pretraining::loss() {
  const Flava& f = flava_;
  int64_t patches = f.image_embeddings.patches();
  int64_t words = f.text_embeddings.vocabulary;
  // Text alone comes as BERT's does, so that it can be masked as it is read.
  bool is_text = f.task.name == kTextAlone;
  Tensor ids = m_.indexes(format::kTokenInput, {batch_, seq_});
  Tensor masked_ids = is_text ? ids : m_.indexes("input_ids_masked", {batch_, seq_});
  TextLayout layout(m_, batch_, seq_);
  Tensor tokens =
      labelInput(m_, is_text ? format::kLabelInput : "mlm_labels", {batch_, seq_}, words);
  Tensor hidden = asMask(m_, m_.indexes("bool_masked_pos", {batch_, patches}));
  Tensor codes = select(hidden, labelInput(m_, "mim_labels", {batch_, patches}, f.codes),
                        format::kIgnoredLabel);
  Tensor matches = labelInput(m_, "itm_labels", {batch_}, 2);
  if (f.weights.matching > 0) is_match_ = compare(Comparison::NotEqual, matches, 0);

  Encoded image = encodeImage(hidden);
  Encoded text = encodeText(ids, masked_ids, layout);
  Sequences both = encodeBoth(image.raw_masked, text.raw_masked);

  m_.role("loss");
  Tensor sum;
  auto add = [&](double weight, Tensor term) {
    if (weight > 0) sum = sum ? sum + term * weight : term * weight;
  };
  auto image_loss = [&](StringRef head, Tensor x) {
    return meanOverMatches(tokenLosses(head, f.image, f.codes, x, codes), codes);
  };
  auto text_loss = [&](StringRef head, Tensor x) {
    return meanOverMatches(tokenLosses(head, f.text, words, x, tokens), tokens);
  };
  add(f.weights.image, image_loss("mim_head", image.masked.at(1, patches)));
  add(f.weights.text, text_loss("mlm_head", text.masked.states));
  add(f.weights.matching, matchingLoss(both, matches));
  // The multimodal class token comes first, and then the image's.
  add(f.weights.multimodal_image, image_loss("mmm_image_head", both.at(2, patches)));
  add(f.weights.multimodal_text, text_loss("mmm_text_head", both.at(2 + patches, seq_)));
  add(f.weights.contrastive, contrastiveLoss(image.plain, text.plain));
  return sum;
}

/// Erases the ops and the inputs that the loss does not depend on.
void eraseUnused(ModuleOp module) {
  llvm::StringSet<> loaded;
  auto entry = module.lookupSymbol<EntryOp>(format::kTrainEntry);
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(*entry.getBody()))) {
    if (mlir::isOpTriviallyDead(&op)) {
      op.erase();
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      loaded.insert(load.getVariable());
    }
  }
  for (VariableOp variable : llvm::make_early_inc_range(module.getOps<VariableOp>())) {
    if (!variable.isWeight() && !loaded.contains(variable.getSymName())) variable.erase();
  }
}

}  // namespace

absl::StatusOr<Model> buildFlava(mlir::MLIRContext& context, Config& config,
                                 const ModelOptions& options) {
  ASSIGN_OR_RETURN(ChosenTask task, chooseTask(config, options, kTasks, "FlavaModel"));
  Flava flava(config, task);
  RETURN_IF_ERROR(config.status());
  const TextEmbeddings& text = flava.text_embeddings;
  ASSIGN_OR_RETURN(
      int64_t seq,
      text.chooseSeq(config, options, task.name == kPairs ? kCaptionTokens : text.positions));

  ModelBuilder m(context, options, "flava.", kEncoderLoraTargets);
  Tensor loss = Pretraining(flava, m, options.batch.value_or(1), seq, options.data_ranks).loss();
  if (!loss) {
    return badInput("%s: every loss of --task %s has a weight of 0; raise one", config.name(),
                    task.name.str());
  }
  ASSIGN_OR_RETURN(Model model,
                   m.finish(loss, task.name == kTextAlone ? schema::Objective::MaskedToken
                                                          : schema::Objective::Other));
  eraseUnused(*model.module);
  // The network that makes the codes is not saved, and Transformers sizes a head by this width.
  config.set("init_codebook", false);
  config.set("hidden_size", flava.multimodal.width);
  return model;
}

}  // namespace reprise::huggingface
