export const runtimeSections = {};

export const nodeRuntimeFields = {};
