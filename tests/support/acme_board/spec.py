from edgebench.api.board import Board, Clocked
from edgebench.api.plugins import Ref


class Acme(Board):
    driver = Ref("acme_board.device:DRIVER")
    accelerators = ("NPU",)

    def has_peaks(self, facts):
        return facts["accelerator"] == "NPU"

    def peaks(self, facts, clocks):
        board = Clocked(clocks, top={"accelerator_mhz": 1000}, bus_bytes=4)
        return board.peaks("NPU", "one core", {"int8": 1024}, "accelerator_mhz")


BOARD = Acme()
