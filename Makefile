.PHONY: demo test lint setup

demo: setup
	cargo build --release --locked
	target/release/tilework overlay data/addresses.shp data/zones.tab out/zoned.shp --overwrite
	target/release/tilework info out/zoned.shp

# Tests on the public data in ../shared/data are marked as ignored, and run only where that folder is.
test: demo
	@sh scripts/install-packages.sh test
	scripts/with-postgis.sh cargo test --locked -- $(if $(wildcard ../shared/data),--include-ignored)

lint: setup
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

setup:
	@sh scripts/install-packages.sh
