# Temporal's dynamic config. Each step of a run is a task, so the time to hand one over counts.
matching.numTaskqueueReadPartitions: [{value: 1}]
matching.numTaskqueueWritePartitions: [{value: 1}]
history.transferProcessorMaxPollRPS: [{value: 2000}]
history.timerProcessorMaxPollRPS: [{value: 2000}]
# The batches and sites that wait for browsers take turns.
matching.enableFairness: [{value: true}]
# This scanner would delete a queue that has been idle for two days, with the batch rows that wait in it.
worker.taskQueueScannerEnabled: [{value: false}]
