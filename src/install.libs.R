# As R does by default, but with the driver's stand-in of a CUDA build too.
local({
  folder <- file.path(R_PACKAGE_DIR, paste0("libs", R_ARCH))
  dir.create(folder, recursive = TRUE, showWarnings = FALSE)
  stopifnot(file.copy(Sys.glob(c(paste0("*", SHLIB_EXT), "symbols.rds")), folder, overwrite = TRUE))
})
