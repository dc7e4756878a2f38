from edgebench.api.board import Board
from edgebench.api.plugins import Ref
from edgebench.devices.boards.peaks import Clocked


class Acme(Board):
    driver = Ref("acme_board.device:DRIVER")
    accelerators = ("NPU",)

    def has_peaks(self, facts):
        return facts["accelerator"] == "NPU"

    def peaks(self, facts, clocks):
        board = Clocked(clocks, top={"accelerator_mhz": 1000}, bus_bytes=4)
        return board.peaks("NPU", "one core", {"int8": 1024}, "accelerator_mhz")


BOARD = Acme()
