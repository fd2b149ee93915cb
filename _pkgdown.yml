destination: build/site

template:
  bootstrap: 5

articles:
  - title: Tutorials
    navbar: ~
    contents: [SpaceFlowR, bioconductor, biology, cohorts, large-data]

reference:
  - title: Find domains
    contents: [RunSpaceFlow, RunStDGCC, settings, GetDiagnostics, SimulateTissue]
  - title: Refine them, and label new sections
    contents: [FindDomains, FindSubdomains, RenameDomains, RunPSM, GetModel, CompareDomains, PlotTraining, PlotDomainTree]
  - title: Draw the tissue
    contents: [PlotDomains, PlotFeatures, DomainColours]
  - title: Genes and their functions
    contents: [FindDomainMarkers, PlotMarkers, FindSpatialGenes, FindPSMGenes, PlotPSMGenes, EnrichGO, PlotEnrichment]
  - title: Structures and neighbours
    contents: [FindPatches, MeasureDistance, FindContacts, PlotContacts, PlotComposition, FindPAGA, PlotPAGA]
  - title: Cell communication
    contents: [FindCommunication, MapCommunication, PlotCommunication]
  - title: Compare conditions
    contents: [TestConditions, PlotConditions, SummariseDomains]
  - title: Hand over
    contents: [WriteReport, ExportDomains]
