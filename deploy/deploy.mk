PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
MANIFESTS ?= deploy/manifests

.PHONY: dist manifests

dist: ## Write an archive for each of PLATFORMS, and their checksums, to dist/
	@deploy/dist.sh "$(DIST)" "$(VERSION)" $(PLATFORMS)

manifests: ## Render deploy/manifests from the Helm chart
	@.ci/tools helm
	@deploy/render.sh "$(MANIFESTS)"
