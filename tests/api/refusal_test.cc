// Mistakes of the caller end as a status and a message, and leave the model as it was.
#include <cmath>

#include "tests/api/samples.h"

namespace reprise::test {
namespace {

TEST(Refusal, OfNull) {
  Model model(adapterProgram());
  reprise_model* made = nullptr;
  reprise_program* program = nullptr;
  reprise_tokenizer* tokenizer = nullptr;
  const Tokens tokens(0);
  for (const reprise_status status : {
           reprise_program_open(nullptr, &program),
           reprise_program_open(goldenProgram("v1").c_str(), nullptr),
           reprise_program_open_memory(nullptr, 64, &program),
           reprise_program_get_info(nullptr, nullptr),
           reprise_program_get_tensor(adapterProgram().get(), 0, nullptr),
           reprise_program_open_tokenizer(nullptr, &tokenizer),
           reprise_tokenizer_open(nullptr, &tokenizer),
           reprise_tokenizer_encode(nullptr, "", 0, false, nullptr, 0, nullptr),
           reprise_tokenizer_decode(nullptr, nullptr, 0, nullptr, 0, nullptr),
           reprise_pool_create(1, nullptr),
           reprise_model_create(nullptr, nullptr, &made),
           reprise_model_open(nullptr, nullptr, &made),
           reprise_model_get_program(nullptr, &program),
           reprise_model_get_info(model.get(), nullptr),
           reprise_model_get_settings(model.get(), nullptr),
           reprise_model_set_settings(model.get(), nullptr),
           reprise_model_read_weight(model.get(), nullptr, tokens.tensor),
           reprise_model_write_weight(model.get(), "a", nullptr),
           reprise_model_save(model.get(), nullptr, nullptr),
           reprise_model_step(nullptr, tokens.data.get(), nullptr),
           reprise_model_step(model.get(), nullptr, nullptr),
           reprise_model_train(model.get(), nullptr, nullptr),
           reprise_model_evaluate(model.get(), tokens.data.get(), nullptr, nullptr),
           reprise_model_forward(model.get(), tokens.data.get(), nullptr),
           reprise_model_forward_batches(model.get(), tokens.data.get(), nullptr, nullptr),
           reprise_model_generate(model.get(), nullptr, nullptr),
       }) {
    EXPECT_EQ(status, REPRISE_BAD_INPUT);
  }
  EXPECT_EQ(made, nullptr);
}

TEST(Refusal, OfStructsOfNoKnownSize) {
  const Program program = adapterProgram();
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"sizeof"}, [&] { learner(program, {}); }));

  // A later version's struct serves, until it asks for something that this one cannot know.
  struct {
    reprise_model_options known;
    int64_t later;
  } options{};
  options.known.size = sizeof(options);
  EXPECT_NO_THROW(learner(program, options.known));
  options.later = 1;
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"options"}, [&] { learner(program, options.known); }));

  // An earlier version's is never written past its end.
  reprise_program_info info{.size = offsetof(reprise_program_info, arena_bytes), .arena_bytes = -1};
  check(reprise_program_get_info(program.get(), &info));
  EXPECT_NE(info.target, nullptr);
  EXPECT_EQ(info.arena_bytes, -1);
}

TEST(Refusal, OfBadDataChangesNothing) {
  Model model = learner(adapterProgram());
  Tokens tokens(0);
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"3 rows"}, [&] { model.step(Tokens(0, 3).data); }));
  EXPECT_TRUE(
      throws(REPRISE_BAD_INPUT, {"input_ids"}, [&] { model.step({{"ids", tokens.tensor}}); }));
  tokens.ids.back() = kVocabulary;
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"67"}, [&] { model.step(tokens.data); }));
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"67"}, [&] { continuationOf(model, {kVocabulary}); }));
  EXPECT_TRUE(
      throws(REPRISE_BAD_INPUT, {"no weight"}, [&] { model.writeWeight("a", tokens.tensor); }));
  reprise_settings settings = model.settings();
  settings.beta1 = NAN;
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"beta1"}, [&] { model.setSettings(settings); }));

  Model untouched = learner(adapterProgram());
  EXPECT_EQ(stepLosses(model, 0, 2), stepLosses(untouched, 0, 2));
}

TEST(Refusal, ToSaveOverACheckpointAfterDiverging) {
  const ScratchFolder folder;
  Model model = learner(adapterProgram());
  model.save(folder / "run");
  const auto saved = folder.snapshot();
  std::vector<float> spoilt(64, NAN);
  model.writeWeight("model.norm.weight", Tensor(spoilt.data(), {64}));
  EXPECT_TRUE(throws(REPRISE_FAILED, {"loss"}, [&] { stepLosses(model, 0, 1); }));
  EXPECT_TRUE(throws(REPRISE_FAILED, {"checkpoint"}, [&] { model.save(folder / "run"); }));
  EXPECT_EQ(folder.snapshot(), saved);
}

TEST(Refusal, ToSaveWeightsThatTheLastUpdateSpoilt) {
  const ScratchFolder folder;
  const reprise_save_options weights_only{.size = sizeof(weights_only), .weights_only = true};
  Model model(adapterProgram());
  model.save(folder / "adapter", weights_only);
  const auto saved = folder.snapshot();
  reprise_settings settings = model.settings();
  settings.learning_rate = settings.weight_decay = 1e30F;
  model.setSettings(settings);
  EXPECT_TRUE(std::isfinite(model.step(Tokens(0).data)));
  EXPECT_TRUE(throws(REPRISE_FAILED, {"not finite after step 1"},
                     [&] { model.save(folder / "adapter", weights_only); }));
  EXPECT_TRUE(folder.snapshot() == saved);
}

TEST(Refusal, OfCallbacksThatThrowOrCallBack) {
  Model model = learner(adapterProgram());
  const Tokens tokens(0);
  auto run = sized<reprise_run>();
  run.user = model.get();
  run.on_start = [](void*, const reprise_step*) -> reprise_status {
    throw std::runtime_error("thrown");
  };
  EXPECT_TRUE(throws(REPRISE_FAILED, {"thrown"}, [&] { model.train(tokens.data, run); }));
  run.on_start = [](void* user, const reprise_step*) {
    return reprise_model_save(static_cast<reprise_model*>(user), "unused", nullptr);
  };
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"callback"}, [&] { model.train(tokens.data, run); }));
  EXPECT_NO_THROW(model.step(tokens.data));
}

TEST(Refusal, ToChangeSharedWeightsOrShareAcrossPrograms) {
  Model base(adapterProgram());
  auto options = sized<reprise_model_options>();
  options.base = base.get();
  Model tenant(adapterProgram(), options);
  std::vector<float> scale(64);
  for (Model* model : {&base, &tenant}) {
    EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"shared"}, [&] {
      model->writeWeight("model.norm.weight", Tensor(scale.data(), {64}));
    }));
  }
  EXPECT_TRUE(throws(REPRISE_BAD_INPUT, {"another program"},
                     [&] { learner(Program(goldenProgram("v1/lora")), options); }));
}

}  // namespace
}  // namespace reprise::test
