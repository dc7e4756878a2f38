"""Any Linux machine. Its CPU's peaks are measured."""

from edgebench.api.board import Board
from edgebench.api.driver import Driver
from edgebench.api.plugins import Ref


class Linux(Board):
    driver = Ref[Driver]("edgebench.devices.boards.linux.driver:DRIVER")


BOARD = Linux()
