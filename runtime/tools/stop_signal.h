// Turning SIGINT and SIGTERM into a request to stop after the current step.
#pragma once

namespace reprise::runtime {

/// From now on the first of these signals is only noted. One that comes more than a second later
/// ends the process at once.
void catchStopSignals();

/// The number of the signal that has come, or 0.
int stopSignal();

}  // namespace reprise::runtime
