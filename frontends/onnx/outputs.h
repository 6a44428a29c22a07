// Chooses the outputs that training and predicting go by, and prepares them.
#pragma once

#include "frontends/model_options.h"
#include "frontends/onnx/importer.h"

namespace reprise::onnx {

/// The name of the loss or, if the options attach one or do not train, of the predictions. If they
/// ask for predictions beside the graph's own loss, the name of those follows.
std::vector<std::string_view> chooseOutputs(const GraphProto& graph, const ModelOptions& options);

/// Makes the entry's results, which are those outputs, what the later stages expect.
void prepareOutputs(Importer& importer, ArrayRef<std::string_view> names,
                    const ModelOptions& options);

}  // namespace reprise::onnx
