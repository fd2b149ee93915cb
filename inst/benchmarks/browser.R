# Opens a report in headless Chromium, through the chromote package.

# Gives the page's `session`, a function to `run` JavaScript in it, its `faults` so far (console errors and requests),
# and the `seconds` until the map was drawn.
open_report <- function(path) {
  flags <- c(
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", paste0("--user-data-dir=", tempfile()),
    # Chromium does not start as root with its sandbox.
    if (Sys.info()[["effective_user"]] == "root") "--no-sandbox"
  )
  withr::local_options(chromote.timeout = 60)
  session <- chromote::Chromote$new(chromote::Chrome$new(args = flags))$new_session(width = 1280, height = 1400)
  address <- paste0("file://", normalizePath(path))
  faults <- character()
  keep <- function(fault) faults <<- c(faults, fault)
  session$Runtime$exceptionThrown(callback_ = function(event) keep(event$exceptionDetails$exception$description))
  session$Runtime$consoleAPICalled(callback_ = function(event) if (event$type == "error") keep("console.error"))
  session$Log$entryAdded(callback_ = function(event) if (event$entry$level == "error") keep(event$entry$text))
  session$Network$requestWillBeSent(callback_ = function(event) {
    if (event$request$url != address && !startsWith(event$request$url, "data:")) keep(event$request$url)
  })
  run <- function(code) {
    session$Runtime$evaluate(code, awaitPromise = TRUE, returnByValue = TRUE, timeout_ = 60)$result$value
  }
  session$Page$navigate(address)
  deadline <- Sys.time() + 60
  while (!isTRUE(run("!!document.querySelector('#map[data-drawn]')")) && Sys.time() < deadline) Sys.sleep(0.02)
  list(session = session, run = run, faults = function() faults, seconds = run("performance.now() / 1000"))
}

# An `action` of the mouse, at some pixels from the middle of the map. Waits until the page has been drawn again.
use_mouse <- function(page, action, right = 0, down = 0, ...) {
  middle <- page$run("(box => [box.x + box.width / 2, box.y + box.height / 2])(map.getBoundingClientRect())")
  page$session$Input$dispatchMouseEvent(action, middle[[1]] + right, middle[[2]] + down, ...)
  page$run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
}
