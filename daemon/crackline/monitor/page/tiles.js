// Fetches the tiles of a survey under review, and keeps the latest few.

import { ask } from "./feed.js";

const SPARE_TILES = 12, MAX_FETCHING = 3;

export class Tiles {
  #tiles = new Map();
  #fetching = 0;
  #edition = 0;

  // `changed` is called when there is more to draw, and `failed` with an error.
  constructor(url, survey, changed, failed) {
    Object.assign(this, { url, survey, changed, failed });
  }

  // Returns what it has of these lines, and asks for the rest.
  on(from, to, shrink) {
    const { strip, tile_lines: lines } = this.survey, stop = strip.first_line + strip.lines, wanted = [];
    for (let n = Math.floor(Math.max(from, strip.first_line) / lines); n * lines < Math.min(to, stop); n++) {
      const first_line = Math.max(n * lines, strip.first_line);
      const tile = this.#tiles.get(n) ?? { n, first_line, lines: Math.min((n + 1) * lines, stop) - first_line };
      this.#tiles.delete(n);
      this.#tiles.set(n, tile);
      wanted.push(tile);
      tile.outdated = tile.edition !== this.#edition;
      // Few at a time, so that road which was only dragged past is never fetched.
      if (this.#fetching < MAX_FETCHING && !tile.busy && (tile.outdated || tile.shrink > shrink)) this.#fetch(tile, shrink);
    }
    for (const [n, tile] of this.#tiles) {
      if (this.#tiles.size <= wanted.length + SPARE_TILES) break;
      tile.image?.close();
      this.#tiles.delete(n);
    }
    return wanted;
  }

  async #fetch(tile, shrink) {
    const edition = this.#edition;
    tile.busy = true;
    this.#fetching++;
    try {
      const [cracks, picture] = await Promise.all([
        !tile.outdated || ask(this.url("tile", { tile: tile.n })).then((response) => response.json()),
        tile.shrink <= shrink || ask(this.url("picture", { tile: tile.n, shrink })),
      ]);
      Object.assign(tile, cracks);
      if (picture !== true) {
        const image = picture.status === 204 ? null : await createImageBitmap(await picture.blob());
        tile.image?.close();
        Object.assign(tile, { image, shrink: image ? shrink : 1, unrecorded: !image });
      }
      Object.assign(tile, { known: true, busy: false, edition });
    } catch (error) {
      this.failed(error);
      setTimeout(() => { tile.busy = false; this.changed(); }, 2000);
    }
    this.#fetching--;
    this.changed();
  }

  // After an edit the cracks are fetched again, and the pictures kept.
  edited() {
    this.#edition++;
  }

  close() {
    this.#tiles.forEach((tile) => tile.image?.close());
  }
}
