/* All functions have one signature, so that the same Python calls any of them on any platform. */
void harness_run(const void *inputs, void *results, uint32_t run_count, uint32_t step_count);
void harness_dense(const void *inputs, void *outputs, uint32_t run_count, uint32_t step_count);
void harness_self_test(const void *unused, void *passed, uint32_t run_count, uint32_t step_count);
void harness_metadata(const void *unused, void *metadata, uint32_t run_count, uint32_t step_count);
void harness_weights(const void *unused, void *bytes, uint32_t run_count, uint32_t step_count);
