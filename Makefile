# Shortcuts for running Weft in a container.
.PHONY: build serve chat stop

build:
	docker compose build
serve:
	docker compose up --detach
chat: serve
	docker compose exec weft weft
stop:
	docker compose down
