# Chunk options of every vignette. Figures are small, since they count towards the size of the package.
knitr::opts_chunk$set(collapse = TRUE, comment = "#>", fig.width = 5, fig.height = 3.6, dpi = 80, fig.retina = 1)
options(cli.progress_show_after = Inf)
