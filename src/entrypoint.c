// R looks for this symbol when it loads the library; extendr registers the routines.

void R_init_SpaceFlowR_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_SpaceFlowR(void *dll) {
  register_extendr_panic_hook();
  R_init_SpaceFlowR_extendr(dll);
}
