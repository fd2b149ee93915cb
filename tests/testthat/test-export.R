odd <- c("</script>", "=1+1", "a \"b\", c", "\u80bf\u7624")
two <- small_tissue(as = "list", n.samples = 2)
barcodes <- withr::with_seed(
  1,
  paste0(replicate(200, paste(sample(c("A", "C", "G", "T"), 16, TRUE), collapse = "")), "-1")
)
named <- function(names) `colnames<-`(two$counts, names)
export <- function(object, ..., folder = withr::local_tempdir(.local_envir = parent.frame())) {
  ExportDomains(object, file.path(folder, "domains.txt"), ..., threads = 2, verbose = FALSE)
}
read <- function(path) read.csv(path, colClasses = "character", encoding = "UTF-8", check.names = FALSE)

test_that("the table has each cell's results, and no file is replaced unasked", {
  folder <- withr::local_tempdir()
  table <- read(path <- export(reference, folder = folder))
  expect_identical(table$cell, colnames(tissue$counts))
  expect_identical(table$colour, unname(DomainColours(reference)[table$domain]))
  expect_equal(as.numeric(table$psm), unname(reference$psm), tolerance = 1e-6)
  writeLines("mine", path)
  expect_error(export(reference, folder = folder), "overwrite = TRUE")
  expect_identical(readLines(path), "mine")
  expect_identical(read(export(reference, folder = folder, overwrite = TRUE)), table)
  expect_error(export(reference, folder = file.path(folder, "absent")), "does not exist")
})

test_that("each section gets its own file, with its original barcodes", {
  merged <- list(
    rep(barcodes, 2), paste0(barcodes, "_", as.integer(two$sample)), paste0("tumour_", two$sample, "_", barcodes),
    make.unique(rep(barcodes, 2)), make.names(paste0(substr(barcodes, 1, 17), as.integer(two$sample)))
  )
  for (names in merged) {
    paths <- export(named(names), "loupe", group.by = two$truth, sample.by = two$sample)
    expect_identical(basename(paths), c("domains_sample1.txt", "domains_sample2.txt"))
    expect_identical(read(paths[2]), data.frame(Barcode = barcodes, domain = as.character(two$truth[201:400])))
  }
  expect_error(export(named(merged[[2]]), "loupe", group.by = two$truth), "sample.by")
  ids <- c("aaaadpbp-1_2", "s_008um_00301_00321-1_2", "b_cellid_000000012-1")
  expect_identical(original_barcodes(ids, "b"), c("aaaadpbp-1", "s_008um_00301_00321-1", "cellid_000000012-1"))
  expect_identical(
    lapply(list(c("7_2", "8_2"), c("10_20", "10_21")), original_barcodes, "b"),
    list(c("7", "8"), c("10_20", "10_21"))
  )
  expect_named(read(export(reference, "xenium")), c("cell_id", "group", "color"))
})

test_that("odd names stay text, and samples stay in the folder and apart", {
  folder <- withr::local_tempdir()
  labels <- rep(odd, 100)
  expect_identical(read(export(two$counts, group.by = labels))$domain, sub("^=", "'=", labels))
  paths <- export(two$counts, "xenium", group.by = labels, sample.by = rep(c("../a", "..\\A"), 200), folder = folder)
  expect_setequal(list.files(folder, full.names = TRUE), paths)
  expect_length(unique(tolower(paths)), 2)
})

test_that("outlines are read back as polygons that hold their cells", {
  skip_if_not_installed("sf")
  labels <- odd[tissue$truth]
  shapes <- sf::st_read(
    export(tissue$counts, "geojson", group.by = labels, coords = tissue$coords, scale = 2),
    quiet = TRUE
  )
  sf::st_crs(shapes) <- NA
  points <- sf::st_cast(sf::st_sfc(sf::st_multipoint(2 * unname(tissue$coords))), "POINT")
  expect_identical(shapes$name[unlist(sf::st_intersects(points, shapes))], labels)
  expect_true(all(sf::st_is_valid(shapes)))
})
