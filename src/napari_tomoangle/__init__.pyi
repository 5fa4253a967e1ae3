from .api import infer_angles as infer_angles
from .api import pair_probabilities as pair_probabilities
from .api import project as project
from .api import reconstruct as reconstruct
from .fit import AngleFit as AngleFit
from .progress import Cancelled as Cancelled
from .progress import Update as Update
from .scan import Scan as Scan
