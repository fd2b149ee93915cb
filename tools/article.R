# article.R DATA: writes the articles of tools/articles into docs/, with their figures and the README's picture, from
# the sections in DATA.
data_folder <- normalizePath(commandArgs(trailingOnly = TRUE))
source("inst/benchmarks/sections.R")

unlink("docs/figures", recursive = TRUE)
knitr::opts_knit$set(base.dir = normalizePath("docs"), root.dir = getwd())
knitr::opts_chunk$set(
  collapse = TRUE, comment = "#>", error = FALSE, message = FALSE, fig.path = "figures/", dpi = 90, fig.width = 9
)
options(width = 116)
for (name in c("xenium", "breast-cohort", "real-data")) {
  knitr::knit(sprintf("tools/articles/%s.Rmd", name), sprintf("docs/%s.md", name), quiet = TRUE)
}

picture <- patchwork::wrap_plots(
  PlotDomains(cortex, group.by = "Layer") + ggplot2::ggtitle("Annotated layers"),
  PlotDomains(cortex, reduction = "spaceflow") + ggplot2::ggtitle("SpaceFlowR domains"),
  PlotPSM(cortex, reduction = "spaceflow") + ggplot2::ggtitle("Pseudo-spatiotemporal map")
)
ggplot2::ggsave("man/figures/cortex.png", picture, width = 11, height = 3.3, dpi = 120, bg = "white")

# A palette of 256 colours makes the files much smaller.
for (path in c(Sys.glob("docs/figures/*.png"), "man/figures/cortex.png")) {
  image <- magick::image_quantize(magick::image_read(path), 256, "sRGB", dither = FALSE)
  magick::image_write(image, path, format = "png8")
}
