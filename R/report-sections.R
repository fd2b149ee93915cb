# The report's text, tables and figures. Users' text reaches the page only through htmltools and DT, which escape it.

summary_section <- function(title, dataset, domains) {
  counts <- cli::pluralize(
    "{big(length(domains))} cells or spots, in {nlevels(dataset$sample)} sample{?s} ",
    "and {nlevels(domains)} domain{?s}. A domain is a region with its own mix of cells and genes."
  )
  htmltools::tags$header(htmltools::tags$h1(title), htmltools::tags$p(as.character(counts)))
}

diagnostics_section <- function(diagnostics) {
  tags <- htmltools::tags
  # Several samples often have the same thing to say.
  listed <- function(rows) {
    samples <- split(diagnostics$sample[rows], factor(diagnostics$message[rows], unique(diagnostics$message[rows])))
    tags$ul(unname(Map(function(text, samples) {
      tags$li(
        if (!anyNA(samples)) tags$b(paste0(toString(samples, width = 200), ":")),
        gsub("`", "", text, fixed = TRUE)
      )
    }, names(samples), samples)))
  }
  is_warning <- diagnostics$level == "warning"
  tags$section(
    tags$h2("Warnings and diagnostics"),
    if (any(is_warning)) {
      tags$div(class = "warnings", tags$p("These findings put the result in doubt:"), listed(which(is_warning)))
    } else {
      tags$p(
        class = "clear",
        if (nrow(diagnostics) > 0) "The analysis gave no warning." else "These labels were not checked."
      )
    },
    if (any(!is_warning)) {
      tags$details(
        open = if (sum(!is_warning) <= 12) NA,
        tags$summary("What was assumed, and what was found"),
        listed(which(!is_warning))
      )
    }
  )
}

# A longer table would make the page slow. Its download is cut as it is.
max_table_rows <- 5000

# In the order that they are shown in.
plain_headers <- c(
  split = "Condition", within = "Region", cluster = "Domain", group = "Group", gene = "Gene", feature = "Feature",
  symbol = "Symbol", term = "Term", description = "Description", source = "Sender", target = "Receiver",
  interaction_name = "Pair", pathway_name = "Pathway", annotation = "Kind", condition = "Condition",
  reference = "Against", avg_log2FC = "log2 fold change", effect = "log2 change", fold.enrichment = "Fold enrichment",
  prob = "Score", reach = "Reach", correlation = "Correlation", pct.1 = "Detected inside", pct.2 = "Detected outside",
  p_val = "p", pval = "p", p_val_adj = "Adjusted p", p_val_spatial = "Spatial p", genes = "Genes"
)

# Shows the columns that have a plain header, unless `headers` are given. The download has them all.
report_table <- function(table, name, headers = plain_headers[names(plain_headers) %in% names(table)]) {
  tags <- htmltools::tags
  rows <- nrow(table)
  if (rows == 0) {
    return(tags$p("Nothing was found."))
  }
  if (rows > max_table_rows) {
    rank <- stats::ave(
      seq_len(rows),
      table[[c(intersect(c("cluster", "condition"), names(table)), names(table))[1]]],
      FUN = seq_along
    )
    table <- take_rows(table, sort(utils::head(order(rank), max_table_rows)))
  }
  shown <- list2DF(as.list(table[names(headers)]))
  widget <- DT::datatable(
    shown,
    colnames = unname(headers), rownames = FALSE, selection = "none", width = "100%", height = "auto",
    options = list(order = list(), deferRender = TRUE), style = "default"
  )
  csv <- charToRaw(paste0(csv_lines(table), "\n", collapse = ""))
  htmltools::tagList(
    DT::formatSignif(widget, which(vapply(shown, is.double, NA)), 3, mark = ""),
    tags$p(
      tags$a("Download as CSV", download = paste0(name, ".csv"), href = paste0("data:text/csv;base64,", base64(csv))),
      if (rows > nrow(table)) sprintf("These are the first %s of %s rows.", big(nrow(table)), big(rows))
    )
  )
}

report_figure <- function(plot, text, inches = c(9, 5.5)) {
  htmltools::tags$img(src = image_address(function() print(plot), "png", 110 * inches, res = 110), alt = text)
}

result_sections <- function(object, domains, samples, results) {
  tags <- htmltools::tags
  section <- function(title, text, ...) tags$section(tags$h2(title), tags$p(text), ...)
  cells <- cross_counts(domains, samples)
  sizes <- data.frame(
    domain = as_level(seq_len(nlevels(domains)), domains), cells = as.integer(rowSums(cells)),
    percent = 100 * unname(rowSums(cells)) / sum(cells), samples = as.integer(rowSums(cells > 0))
  )
  headers <- c(domain = "Domain", cells = "Cells", percent = "Share (%)", samples = "Samples")
  htmltools::tagList(
    section("Domains", "The size of each domain, over all samples.", report_table(sizes, "domains", headers)),
    if (!is.null(results$markers)) {
      section(
        "Markers",
        paste(
          "Genes that are higher in a domain than in the rest of its samples.",
          "The domains were found from the same genes, so read the p-values as a ranking."
        ),
        report_table(results$markers, "markers")
      )
    },
    if (!is.null(results$go)) {
      section(
        "GO terms", "Functions that these genes have more often than the other measured genes do.",
        report_figure(PlotEnrichment(results$go), "Enriched terms", c(9, 7)), report_table(results$go, "go-terms")
      )
    },
    lapply(results$signals, function(signals) {
      if (is_signal_map(signals)) {
        text <- "Pairs whose receptor lies close to its ligand, compared with unrelated genes with such patterns."
        return(section("Signalling, cell by cell", text, report_table(signals$pairs, "signal-maps")))
      }
      section(
        "Signalling",
        "Ligands and receptors that lie within reach of each other. That suggests a signal, and does not prove one.",
        report_figure(PlotCommunication(object, signals, "circle"), "Senders and receivers"),
        report_table(signals, "signals")
      )
    }),
    lapply(results$conditions, function(result) {
      section(
        paste(c("Conditions", attr(result, "what")), collapse = ": "),
        "Each patient counts once. A positive change is more in the condition than in what it is set against.",
        report_figure(PlotConditions(object, result), "The conditions compared", c(9, 7)),
        report_table(result, "conditions")
      )
    })
  )
}
