"""Small models with random weights, in the layouts of published ones that tests cannot download."""

import json
import string
import warnings
import zlib

import torch
import transformers
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN

HYPERPARAMS = """\
pretrained_path: someone/not-on-this-disk
compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 80}
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    {norm_type: sentence, std_norm: False}
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    {input_size: 80, channels: [16, 16, 16, 16, 48], lin_neurons: 24}
classifier: !new:torch.nn.Identity
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
    classifier: !ref <classifier>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {embedding_model: !ref <embedding_model>}
    paths: {embedding_model: !ref <pretrained_path>/embedding_model.ckpt}
"""


def save_speechbrain(folder):
    (folder / "hyperparams.yaml").write_text(HYPERPARAMS)
    torch.manual_seed(0)
    model = ECAPA_TDNN(80, channels=[16, 16, 16, 16, 48], lin_neurons=24)
    torch.save(model.state_dict(), folder / "embedding_model.ckpt")
    return folder


def hifigan_layout():
    """Name to shape, from the paper's sizes and not from our network."""
    shapes = {"conv_pre": (512, 512, 7), "conv_post": (1, 32, 7)}
    for i, (width, kernel) in enumerate(zip((256, 128, 64, 32), (20, 16, 4, 4), strict=True)):
        shapes[f"ups.{i}"] = (2 * width, width, kernel)
        for j, size in enumerate((3, 7, 11)):
            for name in (f"convs{side}.{n}" for side in (1, 2) for n in range(3)):
                shapes[f"resblocks.{3 * i + j}.{name}"] = (width, width, size)
    return shapes


def save_hifigan(file):
    torch.manual_seed(0)
    weights = {"lin_pre.weight": torch.randn(512, 1024) / 32, "lin_pre.bias": torch.randn(512)}
    for name, shape in hifigan_layout().items():
        weights[f"{name}.weight_v"] = torch.randn(shape)
        weights[f"{name}.weight_g"] = 0.8 + 0.5 * torch.rand(shape[0], 1, 1)
        weights[f"{name}.bias"] = 0.01 * torch.randn(shape[name.startswith("ups")])
    torch.save({"generator": weights}, file)
    return file


def save_wavlm(folder, width=1024):
    torch.manual_seed(0)
    config = transformers.WavLMConfig(
        hidden_size=width,
        num_hidden_layers=3,
        num_attention_heads=16,
        intermediate_size=32,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=4,
        do_stable_layer_norm=True,
    )
    transformers.WavLMModel(config).save_pretrained(folder)
    return folder


def save_ctc_recogniser(folder):
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[8] * 7,
    )
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    return folder


class SAToolkitModel(torch.nn.Module):
    """A converter with SA-toolkit's interface, which gives each target its own gain."""

    def __init__(self, speakers):
        super().__init__()
        self.spk = speakers

    @torch.jit.export
    def convert(self, wav: torch.Tensor, target: str) -> torch.Tensor:
        return wav[:, None] / (2 + self.spk.index(target))


def fill_by_name(network):
    """Gives each weight values that follow from its name, so that two networks can get the same."""
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            seeded = torch.Generator().manual_seed(zlib.crc32(name.encode()))
            values = torch.randn(tensor.shape, generator=seeded)
            is_scale = name.endswith(("running_var", "norm.weight"))
            inputs = tensor[0].numel() if tensor.ndim > 1 else 25
            tensor.copy_(is_scale + values / inputs**0.5)
    return network


def save_wavlm_ecapa(file, width, layers):
    from vpbench_attackers.encoders.wavlm_ecapa import TwoStreams

    file.parent.mkdir(parents=True, exist_ok=True)
    torch.save(fill_by_name(TwoStreams(width, layers)).state_dict(), file)
    return file


RECOGNISER = """\
features: !new:speechbrain.lobes.features.Fbank {n_mels: 8}
linear: !new:speechbrain.nnet.linear.Linear {input_size: 8, n_neurons: 4}
encoder: !new:speechbrain.nnet.containers.LengthsCapableSequential
    {features: !ref <features>, linear: !ref <linear>}
tokenizer: !new:speechbrain.dataio.encoder.CTCTextEncoder
decoding_function: !name:speechbrain.decoders.ctc_greedy_decode {blank_id: 0}
modules: {encoder: !ref <encoder>}
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {linear: !ref <linear>, tokenizer: !ref <tokenizer>}
"""


def save_speechbrain_recogniser(folder):
    from speechbrain.dataio.encoder import CTCTextEncoder
    from speechbrain.nnet.linear import Linear

    (checkpoint := folder / "CKPT+1").mkdir(parents=True)
    (checkpoint / "hyperparams.yaml").write_text(RECOGNISER)
    torch.save(fill_by_name(Linear(4, input_size=8)).state_dict(), checkpoint / "linear.ckpt")
    tokenizer = CTCTextEncoder()
    tokenizer.update_from_iterable(["<blank>", "A", "B", " "], sequence_input=False)
    tokenizer.save(checkpoint / "tokenizer.ckpt")
    return folder


def save_emotion_classifier(folder):
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    config = transformers.Wav2Vec2Config(
        id2label=dict(enumerate(["neu", "hap", "ang", "sad"])),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[8] * 7,
    )
    fill_by_name(transformers.Wav2Vec2ForSequenceClassification(config)).save_pretrained(folder)
    return folder


INTERFACE = """\
from speechbrain.inference.interfaces import Pretrained

class CustomEncoderWav2vec2Classifier(Pretrained):
    def classify_batch(self, wavs):
        return None, None, None, [self.hparams.answer]
"""


def save_emotion_folds(folder, folds):
    """Each fold's model always gives an answer of its own: the first "ang", the second "hap"."""
    for fold, answer in zip(folds, ["ang", "hap", "neu", "sad"], strict=False):
        (checkpoint := folder / f"fold_{fold}" / "CKPT+1").mkdir(parents=True)
        (checkpoint / "custom_interface.py").write_text(INTERFACE)
        (checkpoint / "hyperparams.yaml").write_text(
            f"answer: {answer}\nmodules: {{}}\n"
            "pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer\n"
        )
    return folder


class SmallResNet(torch.nn.Module):
    """A speaker model in the shape of WeSpeaker's: from filterbanks to pooled statistics."""

    def __init__(self, seed=0):
        super().__init__()
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self.first = torch.nn.Conv2d(1, 4, 3, stride=2, padding=1)
            self.second = torch.nn.Conv2d(4, 4, 3, padding=1)
            self.output = torch.nn.Linear(2 * 4 * 40, 16)

    def forward(self, frames):
        x = self.first(frames.transpose(1, 2)[:, None]).relu()
        x = (x + self.second(x)).relu().flatten(1, 2)
        return self.output(torch.cat([x.mean(dim=2), (x.var(dim=2) + 1e-7).sqrt()], dim=1))


def save_onnx(file, name="feats", any_length=True, seed=0):
    """`SmallResNet`, exported as WeSpeaker and 3D-Speaker export theirs."""
    axes = {name: {0: "batch", 1: "frames"}} if any_length else {}
    with warnings.catch_warnings(action="ignore"):
        example = (torch.ones(1, 200, 80),)
        settings = {"input_names": [name], "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(SmallResNet(seed).eval(), example, file, **settings)
    return file
