# Every target installs what it needs. R and Rust are the user's own where they serve, and
# otherwise come from conda-forge. Tools are kept in CACHE, and all output goes to build/.

export CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spaceflowr
export CARGO_TARGET_DIR ?= $(CURDIR)/build/target
export DATA ONLY
SHARED ?= ../shared

WITH = tools/with-r.sh
INSTALL = tools/install.sh build/library
CARGO = --manifest-path src/rust/Cargo.toml
INSTALL_TRIXIE = tools/install.sh build/library-trixie
SHARED_DATA = $(abspath $(SHARED))/data
REPORT = DT htmltools jsonlite
PEERS = $(CACHE)/peers

.PHONY: demo test test-accuracy test-arm test-bioc test-install test-report test-slurm test-vendor lint check bioc-check
.PHONY: site dist release docs article bench fixtures cuda gpu-check clean

demo:
	$(WITH) "Seurat $(REPORT) $${DATA:+hdf5r $$(find -L "$$DATA" -name 'tissue_positions.parquet' | sed -n '1s/.*/arrow/p')}" \
	  '$(INSTALL) && Rscript tools/demo.R'

test:
	tools/test-configure.sh
	$(WITH) "Seurat testthat withr $(REPORT)" \
	  'cargo test --release --locked $(CARGO) $$RUST_FEATURES --workspace && $(INSTALL) && Rscript tools/test.R'

test-accuracy:
	$(WITH) "" '$(INSTALL) && Rscript tools/test-accuracy.R $(SHARED_DATA)'

test-arm:
	$(WITH) "" tools/test-arm.sh

test-slurm:
	$(WITH) "" 'tools/in-trixie.sh "$(INSTALL_TRIXIE) && tools/slurm/run.sh"'

test-bioc:
	$(WITH) "" 'tools/in-trixie.sh "$(INSTALL_TRIXIE) && Rscript tools/test.R --no-skips"'

test-report:
	command -v chromium google-chrome >/dev/null || { apt-get update && apt-get install -y chromium; }
	$(WITH) "testthat withr chromote $(REPORT)" '$(INSTALL) && Rscript tools/test.R tools/browser'

test-vendor:
	$(WITH) "Seurat arrow hdf5r" '$(INSTALL) && Rscript tools/test-vendor.R $(SHARED_DATA)/vendor seurat'
	$(WITH) "" 'tools/in-trixie.sh \
	  "$(INSTALL_TRIXIE) && Rscript tools/test-vendor.R $(SHARED_DATA)/vendor bioconductor" $(SHARED_DATA)'

lint:
	[ -x "$(CACHE)/actionlint/bin/actionlint" ] || tools/conda.sh "$(CACHE)/actionlint" actionlint
	"$(CACHE)/actionlint/bin/actionlint" .github/workflows/*.yaml
	$(WITH) "lintr testthat" 'cargo fmt --all --check $(CARGO) && \
	  cargo clippy --locked $(CARGO) --workspace --all-targets -- -D warnings && \
	  $(INSTALL) && Rscript tools/lint.R'

# The tests have their own targets, and building the tarball has just run the vignettes.
check:
	$(WITH) "" 'tools/in-trixie.sh "tools/build.sh build/check && tools/check.sh build/check/*.tar.gz --no-tests --no-vignettes"'

bioc-check:
	$(WITH) "" 'tools/in-trixie.sh "tools/build.sh build/check && Rscript tools/bioc-check.R build/check/*.tar.gz"'

site:
	$(WITH) "Seurat future pkgdown $(REPORT)" '$(INSTALL) && Rscript -e "pkgdown::build_site(install = FALSE, new_process = FALSE)"'

dist:
	$(WITH) "Seurat future knitr rmarkdown $(REPORT)" tools/dist.sh

release:
	$(WITH) "" 'tools/in-trixie.sh "tools/dist.sh && env -u CARGO_TARGET_DIR tools/check.sh build/dist/*.tar.gz"'

test-install: dist
	$(WITH) "Seurat remotes" 'tools/test-install.sh build/dist/*.tar.gz'

docs:
	$(WITH) roxygen2 "Rscript -e 'roxygen2::roxygenise(load_code = \"source\")'"

article:
	$(WITH) "" 'tools/in-trixie.sh "$(INSTALL_TRIXIE) && Rscript tools/article.R $(SHARED_DATA)" $(SHARED_DATA)'

bench: $(PEERS)/ready
	$(WITH) "Seurat withr chromote $(REPORT)" '$(INSTALL) && Rscript inst/benchmarks/run.R "$(SHARED)" "$(PEERS)/bin/python" docs/benchmarks.md'

fixtures: $(PEERS)/ready
	"$(PEERS)/bin/python" tools/make_fixtures.py
	"$(PEERS)/bin/python" tools/make_paga_fixture.py
	"$(PEERS)/bin/python" tools/make_contacts_fixture.py

$(PEERS)/ready:
	bash "$(SHARED)/peers/setup" "$(PEERS)" && "$(PEERS)/bin/pip" install -q squidpy && touch "$@"

cuda:
	$(WITH) "" tools/build-cuda.sh

gpu-check:
	OWN_R=no $(WITH) "" 'tools/build-cuda.sh && tools/gpu-check/pack.sh'

clean:
	rm -rf build src/*.o src/*.so src/Makevars src/Makevars.win
