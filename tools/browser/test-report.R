# Tries a report in headless Chromium, as a reader would.
source(system.file("benchmarks", "browser.R", package = "SpaceFlowR"))

odd <- c("</script><img src=x onerror=alert(1)>", "=1+1", "<!--<script> \"\u80bf\u7624\" & 'co'")
study <- SimulateTissue(n.cells = 3000, n.genes = 100, n.domains = 3, n.samples = 2, as = "list")
rownames(study$counts) <- paste0("<b>", rownames(study$counts))
levels(study$sample) <- odd[c(3, 1)]
fit <- RunSpaceFlow(study$counts, coords = study$coords, sample.by = study$sample, n.domains = 3, verbose = FALSE)
fit <- RenameDomains(fit, odd)
page <- open_report(WriteReport(fit, tempfile(fileext = ".html"), counts = study$counts, title = odd[1], microns = 10))
withr::defer(page$session$parent$close(), teardown_env())

text_of <- function(selector) {
  unlist(page$run(sprintf("[...document.querySelectorAll('%s')].map(node => node.textContent)", selector)))
}
picture <- function() page$run("new Promise(done => setTimeout(() => done(map.toDataURL()), 200))")
expect_redraws <- function(code) {
  before <- picture()
  force(code)
  expect_false(identical(picture(), before))
}
pick <- function(id, index) {
  page$run(sprintf("%1$s.selectedIndex = %2$d; %1$s.dispatchEvent(new Event('change'))", id, index))
}

test_that("odd names stay text", {
  expect_identical(text_of("#legend button"), odd)
  expect_identical(text_of("#sample option"), odd[c(3, 1)])
  expect_identical(text_of("h1"), odd[1])
  expect_true(all(odd %in% text_of("td")) && any(startsWith(text_of("td"), "<b>gene")))
  expect_null(text_of("td b, img"))
})

test_that("hovering names the domain under the mouse, and a click shows it", {
  use_mouse(page, "mouseMoved")
  hovered <- odd[startsWith(text_of("#hover"), paste("Domain", odd))]
  expect_match(text_of("#hover"), "pSM: 0[.]")
  expect_redraws(for (action in c("mousePressed", "mouseReleased")) use_mouse(page, action, button = "left"))
  expect_identical(text_of("#details h3"), paste("Domain", hovered))
  expect_match(text_of("#details"), paste0(format(sum(fit$domain == hovered), big.mark = ","), " cells.*<b>gene"))
})

test_that("zooming and dragging move the map, and it can be shown whole again", {
  whole <- picture()
  expect_redraws(use_mouse(page, "mouseWheel", deltaX = 0, deltaY = -300))
  expect_redraws({
    use_mouse(page, "mousePressed", button = "left")
    for (action in c("mouseMoved", "mouseReleased")) use_mouse(page, action, 80, 30, button = "left")
  })
  page$run("whole.click()")
  expect_identical(picture(), whole)
})

test_that("each colouring and each sample is another picture", {
  for (index in 1:3) expect_redraws(pick("layer", index))
  expect_redraws(pick("sample", 1))
})

test_that("tables sort, search and download", {
  sizes <- function() as.integer(text_of("#DataTables_Table_0 td:nth-child(2)"))
  page$run("document.querySelector('#DataTables_Table_0 th:nth-child(2)').click()")
  expect_identical(sizes(), sort(tabulate(fit$domain)))
  page$run(
    "box = document.querySelector('input[type=search]'); box.value = '1+1'; box.dispatchEvent(new Event('input'))"
  )
  picture()
  expect_identical(sizes(), sum(fit$domain == "=1+1"))
  bytes <- jsonlite::base64_dec(sub(".*,", "", page$run("document.querySelector('a[download]').href")))
  expect_identical(read.csv(text = `Encoding<-`(rawToChar(bytes), "UTF-8"))$domain, sub("^=", "'=", odd))
})

test_that("the page made no request and no error, although either would be noticed", {
  expect_identical(page$faults(), character())
  page$run("new Image().src = 'absent.png'; setTimeout(() => absent())")
  picture()
  expect_match(toString(sort(page$faults())), "absent.png")
  expect_match(toString(page$faults()), "absent is not defined")
})
