database_of <- function(db, verbose = FALSE) {
  found <- read_database(db, TRUE, new_context(verbose = verbose))
  list(pairs = columns_of(found$pairs), genes = lapply(found$genes, unname))
}
from_lines <- function(lines) database_of(withr::local_tempfile(lines = lines, fileext = ".csv"))

lines <- c("ligand,receptor,pathway_name", "gene1,gene2_gene3,{A}", "gene4,gene5,")
clean <- from_lines(lines)

test_that("a table has complexes, and names of its own where it gives none", {
  expect_identical(clean$genes$receptor, list(c("gene2", "gene3"), "gene5"))
  expect_identical(clean$pairs$interaction_name, c("gene1_gene2_gene3", "gene4_gene5"))
  expect_identical(clean$pairs$pathway_name, c("{A}", "gene4_gene5"))
  expect_identical(database_of(read.csv(text = lines, stringsAsFactors = TRUE)), clean)
})

test_that("a CSV as people save it reads like a clean one", {
  expect_identical(from_lines(chartr(",", ";", lines)), clean)
  expect_identical(from_lines(chartr(",", "\t", lines)), clean)
  expect_identical(from_lines(paste0(c("\ufeff", "", ""), lines, "\r")), clean)
  expect_identical(from_lines(c("Ligand-receptor pairs, 2024", "", lines[1:2], ",,", "", lines[3:1])), clean)
  expect_identical(from_lines(c('"Ligand", RECEPTOR ,Pathway', ' gene1 ,"gene2 + gene3",{A}', "gene4,gene5")), clean)
  expect_identical(from_lines(paste0(c("", "1,", "2,"), lines)), clean)
  expect_identical(from_lines(paste0(lines, c("", ",", ","))), clean)
})

test_that("a table that cannot be read names the cause", {
  expect_error(from_lines(lines[-1]), "no header")
  expect_error(from_lines(c(lines, "gene6,,B")), "Row 4")
  expect_error(from_lines(c(lines, 'gene6,"gene7', "gene8,gene9")), "quotes")
  expect_error(from_lines(c(lines, "gene6,gene7,caf\xe9")), "UTF-8")
  expect_error(from_lines(lines[1]), "no pairs")
  expect_error(database_of(data.frame(from = "a", to = "b")), "Rename")
  expect_error(database_of(data.frame(ligand = "a", receptor = "b", co_A_receptor = "")), "whole list")
  expect_error(database_of(list(1)), "no CellChatDB")
  expect_error(database_of("rat"), "human")
  local_mocked_bindings(max_pair_file_mb = 1e-5)
  expect_error(from_lines(lines), "limit")
})

test_that("the wrong species is an error, and a small panel reports its coverage", {
  upper <- data.frame(lapply(simple_pairs, toupper))
  upper$ligand[1] <- "gene1"
  expect_error(signals_of(db = upper), "wrong species")
  expect_match(said(signals_of(tissue$counts[1:44, ], verbose = TRUE)), "4 of the database's 40 pairs \\(10%\\)")
  expect_identical(nrow(signals_of(tissue$counts[1:40, ])), 0L)
})

# Stands in for CellChat's repository, with a cache of the test's own.
local_source <- function(package = "noSuchPackage", frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  withr::local_envvar(R_USER_CACHE_DIR = file.path(folder, "cache"), .local_envir = frame)
  path <- file.path(folder, "CellChatDB.human.rda")
  stored <- list(interaction = data.frame(interaction_name = "a_b", pathway_name = "P", ligand = "a", receptor = "b"))
  save(list = "CellChatDB.human", envir = list2env(list(CellChatDB.human = stored)), file = path)
  source <- list(url = paste0("file://", path), sha256 = cli::hash_file_sha256(path), package = package)
  local_mocked_bindings(cellchat_source = function(species) source, .env = frame)
  path
}

test_that("the database is downloaded once, checked and cached", {
  path <- local_source()
  expected <- database_of(path)
  expect_identical(expected$genes$ligand, list("a"))
  expect_match(said(database_of("human", verbose = TRUE)), "Downloading")
  cached <- list.files(tools::R_user_dir("SpaceFlowR", "cache"), full.names = TRUE)
  writeLines("damaged", cached)
  expect_identical(database_of("human"), expected)
  unlink(path)
  expect_identical(database_of("Human"), expected)
})

test_that("a failed or altered download says how to supply the database, and caches nothing", {
  path <- local_source()
  writeLines("altered", path)
  expect_error(database_of("human"), "SHA-256")
  expect_error(database_of(path), "Cannot read")
  unlink(path)
  expect_error(database_of("human"), "pass its\\s+path")
  expect_length(list.files(tools::R_user_dir("SpaceFlowR", "cache")), 0)
})

test_that("an installed package comes before a download", {
  path <- local_source("standIn")
  package <- file.path(dirname(path), "standIn")
  dir.create(file.path(package, "data"), recursive = TRUE)
  file.rename(path, file.path(package, "data", basename(path)))
  writeLines(c("Package: standIn", "Version: 1.0", "LazyData: true"), file.path(package, "DESCRIPTION"))
  file.create(file.path(package, "NAMESPACE"))
  withr::local_temp_libpaths()
  utils::install.packages(package, repos = NULL, type = "source", quiet = TRUE, INSTALL_opts = "--no-test-load")
  expect_identical(database_of("human")$pairs$interaction_name, "a_b")
})
