# `tools/browser/test-report.R` tries the page in a browser.
for (package in c("DT", "htmltools", "jsonlite")) skip_if_not_installed(package)

report <- function(object = reference, ..., file = withr::local_tempfile()) {
  paste(readLines(WriteReport(object, file, ..., threads = 2, verbose = FALSE), encoding = "UTF-8"), collapse = "\n")
}
map_in <- function(page) {
  jsonlite::parse_json(sub('(?s).*id="map-data"[^>]*>(.*?)</script>.*', "\\1", page, perl = TRUE))
}
unpacked <- function(text, bytes = 1) {
  readBin(memDecompress(jsonlite::base64_dec(text), "gzip"), "integer", 1e6, bytes, signed = FALSE, endian = "little")
}

test_that("the map holds each cell's place, domain, pSM and markers", {
  map <- map_in(report(counts = tissue$counts))
  expect_identical(unpacked(map$domain, 2), as.integer(reference$domain))
  expect_equal(cor(unpacked(map$samples[[1]]$y, 2), tissue$coords[, 2]), -1, tolerance = 1e-6)
  expect_equal(unpacked(map$layers[[1]]$values) / 254, unname(reference$psm), tolerance = 0.01)
  gene <- map$layers[[3]]
  expect_gt(cor(unpacked(gene$values), log_normalise(tissue$counts)[gene$name, ]), 0.999)
  expect_identical(map$domains[[1]]$markers[[1]], markers_of(group.by = reference$domain)$gene[1])
})

test_that("warnings come first, results appear when they are given, and the methods come last", {
  flat <- suppressWarnings(quick_matrix(coords = unname(withr::with_seed(1, tissue$coords[sample(400), ]))))
  expect_match(report(flat), "(?s)in doubt.*spatial structure.*<h2>Map", perl = TRUE)
  markers <- markers_of()
  page <- report(
    tissue$counts,
    group.by = tissue$truth,
    coords = tissue$coords,
    signals = signals_of(),
    go = EnrichGO(markers, split(markers$gene, markers$cluster), verbose = FALSE),
    conditions = TestConditions(
      tissue$counts,
      rep(1:2, 200),
      replicate.by = rep(1:8, 50),
      group.by = tissue$truth,
      verbose = FALSE
    )
  )
  expect_match(
    page,
    "(?s)<h2>Markers.*<h2>GO terms.*<h2>Signalling.*<h2>Conditions.*<h2>Methods.*CellChat",
    perl = TRUE
  )
  expect_match(report(), paste0("(?s)SpaceFlowR ", packageVersion("SpaceFlowR"), ".*seed 42.*Ren H"), perl = TRUE)
  expect_error(report(go = markers), "EnrichGO")
})

test_that("a thinned map says so, and only an earlier report is replaced unasked", {
  local_mocked_bindings(max_map_cells = 100)
  file <- withr::local_tempfile()
  expect_match(report(file = file), "shows 100 of the 400 cells")
  expect_match(report(file = file, title = "Again"), "<h1>Again")
  writeLines("mine", file)
  expect_error(report(file = file), "overwrite = TRUE")
})
