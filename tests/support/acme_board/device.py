from edgebench.agent import sysfs
from edgebench.api.driver import Driver, Sensor, Setting

CLOCK, LOAD = sysfs.board_path("/npu/mhz"), sysfs.board_path("/npu/load")


def npu_facts():
    return {"accelerator": "NPU", "accelerator_mhz": sysfs.number(CLOCK)}


class NpuClock(Setting):
    def commands(self):
        return []

    def state(self):
        return int(sysfs.text(CLOCK))

    def change(self, before):
        self.restore(self.asked["accelerator_mhz"])

    def read_back(self):
        return {"accelerator_mhz": self.state()}

    def restore(self, before):
        CLOCK.write_text(str(before))


class NpuLoad(Sensor):
    description = "NPU load"
    gives_gpu_load = True

    def read(self):
        return {"gpu_percent": sysfs.number(LOAD)}


class Acme(Driver):
    name = "acme"
    fact_readers = (npu_facts,)
    settings = (("accelerator_mhz", NpuClock),)

    def sensors(self, for_power):
        return [NpuLoad]


DRIVER = Acme()
