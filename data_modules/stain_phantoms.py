"""Built-in phantoms in two stains."""

import numpy as np

from data_modules.image_set import Record
from data_modules.images import Pixels
from data_modules.phantoms.tissue import draw_tissue
from data_modules.tissue_phantoms import TissuePhantoms


class StainPhantoms(TissuePhantoms):
    """Procedurally drawn tissue, half in H&E and other tissue in p63. These are not real images.

    Each H&E image carries its true p63 rendering, which only scoring sees.
    """

    has_partners = True

    def list_images(self) -> dict[str, list[Record]]:
        records = super().list_images()["train"]
        return {"train": [record._replace(domain=("source", "target")[record.source // 2 % 2]) for record in records]}

    def decode(self, record: Record) -> Pixels:
        tissue = draw_tissue(self.size, record.source, tumour=record.label == "tumour")
        return (
            np.dstack([tissue.render("he"), tissue.render("p63")])
            if record.domain == "source"
            else tissue.render("p63")
        )
