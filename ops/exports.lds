{
  global: tfplasma_*;
  local: *;
};
