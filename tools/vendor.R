# vendor.R PACKAGE: packs the crates into PACKAGE/src/rust/vendor.tar.xz, and credits them in PACKAGE/inst/AUTHORS.
package <- normalizePath(commandArgs(trailingOnly = TRUE))
rust <- file.path(package, "src/rust")
folder <- file.path(rust, "vendor/crates")

run <- function(command, ...) {
  output <- system2(command, shQuote(c(...)), stdout = TRUE)
  if (!is.null(attr(output, "status"))) stop(command, " failed.", call. = FALSE)
  invisible(output)
}
cargo <- function(...) run("cargo", ..., "--locked", "--quiet", "--manifest-path", file.path(rust, "Cargo.toml"))

cargo("vendor", "--versioned-dirs", folder)
crates <- jsonlite::fromJSON(cargo("metadata", "--format-version=1", "--all-features"))$packages
crates <- crates[!is.na(crates$source), ]
crates$folder <- file.path(folder, paste(crates$name, crates$version, sep = "-"))

targets <- c(
  "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-apple-darwin", "aarch64-apple-darwin",
  "x86_64-pc-windows-gnu", "x86_64-pc-windows-msvc"
)
tree <- cargo("tree", "--all-features", "--edges=no-dev", "--prefix=none", paste0("--target=", targets))
crates$compiled <- paste0(crates$name, " v", crates$version) %in% sub("^(\\S+ \\S+).*", "\\1", tree)

for (i in seq_len(nrow(crates))) {
  inside <- function(...) file.path(crates$folder[i], ...)
  checksum <- jsonlite::read_json(inside(".cargo-checksum.json"))$package
  files <- list.files(crates$folder[i], all.files = TRUE, no.. = TRUE)
  # Cargo wants a manifest for every crate of the lock file, even one that no supported system compiles.
  spare <- if (crates$compiled[i]) {
    grepl("^(\\..*|tests?|benches|examples|docs?|Cargo\\.lock|Cargo\\.toml\\.orig|CHANGELOG\\.md)$", files)
  } else {
    files != "Cargo.toml"
  }
  unlink(inside(files[spare]), recursive = TRUE)
  if (!crates$compiled[i]) {
    dir.create(inside("src"))
    file.create(inside("src/lib.rs"))
  }
  writeLines(sprintf('{"files": {}, "package": "%s"}', checksum), inside(".cargo-checksum.json"))
}

writeLines(
  c('source.crates-io.replace-with = "vendored"', 'source.vendored.directory = "vendor/crates"'),
  file.path(rust, "vendor/config.toml")
)
run("tar", "-cJf", file.path(rust, "vendor.tar.xz"), "-C", rust, "vendor")
unlink(file.path(rust, "vendor"), recursive = TRUE)

crates <- crates[crates$compiled, ]
stopifnot(!is.na(crates$license))
authors <- vapply(crates$authors, function(names) toString(trimws(sub("<.*", "", names))), "")
writeLines(
  c(
    "The source package holds these Rust crates in src/rust/vendor.tar.xz, with their licence files.",
    "Their authors hold the copyright.",
    sprintf(
      "\n%s %s\n  Authors: %s\n  Licence: %s%s", crates$name, crates$version,
      ifelse(nzchar(authors), authors, paste("The", crates$name, "developers")), crates$license,
      ifelse(is.na(crates$repository), "", paste0("\n  Source:  ", crates$repository))
    )
  ),
  file.path(package, "inst/AUTHORS")
)
